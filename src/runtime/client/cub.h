/*
 * The operands of CUB's reductions. Packages such as CuPy bring these kernels without PTX for the
 * GPU, so all data would have to come home for them. But a symbol that names only CUB's templates,
 * libcu++'s operators and arrays of numbers leaves no room for code that reaches anything else.
 */
#pragma once

/*
 * PTX with a *model* of the kernel, or NULL if its operands are not known. The model has the same
 * symbol and the same first parameters, accesses all that the kernel may, and must never run. The
 * caller frees it.
 */
char *cub_model(const char *symbol);
