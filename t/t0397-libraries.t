#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='calls of cuBLAS, cuBLASLt, cuSPARSE and cuFFT are cut into tiles, with stand-ins for those'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/runtime.sh
. "$RHAC_TEST_SRCDIR/t/lib/runtime.sh"

T=$RHAC_TEST_SRCDIR/t
INCLUDE=$(dirname "$CUDA_STUB")/../../include
for header in cublas_v2.h cublasLt.h cusparse.h cufftXt.h; do
	if [ ! -e "$INCLUDE/$header" ]; then
		skip_all="the toolkit has no $header"
		test_done
	fi
done
export STAND_IN_KERNELS=$PWD/kernels.ptx STAND_IN_LOG=$PWD/calls
export LD_LIBRARY_PATH=$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# stand_in NAME VERSION
stand_in() {
	LD_PRELOAD='' cc -shared -fPIC -I"$INCLUDE" -Wl,-soname,"lib$1.so.$2" \
		-o "lib/lib$1.so.$2" "$T/t0397/$1.c" && ln -s "lib$1.so.$2" "lib/lib$1.so"
}

# program NAME SOURCE FLAG...
program() {
	"$NVCC" -arch=compute_90 --no-device-link -cudart shared -I"$T/workloads" -o "$1" "${@:3}" "$T/$2" \
		-Llib -lcublas -lcublasLt -lcusparse -lcufft
}

# calls NAME SPLIT ALL [REASON]: so many of its launches were split, and the others for that reason.
calls() {
	reports ".kernels[] | select(.name == \"$1\") | .split_launches == $2 and .launches == $3 and
		(.reason // \"none\" | test(\"${4:-^none}\"))"
}

# tiles COUNT CALL: the ranks have made that call so often.
tiles() {
	test "$(grep -c "^rank $2" calls)" = "$1"
}

no_inner_kernels() {
	reports '.kernels | all(.name | startswith("stand_in") | not)'
}

# The programs bind the libraries' functions in three ways: through the GOT, at once, and lazily.
test_expect_success 'set up the stand-ins, and programs that use them' '
	mkdir lib && "$NVCC" -ptx -arch=compute_75 -o kernels.ptx "$T/t0397/kernels.cu" &&
	stand_in cublas 13 && stand_in cublasLt 13 && stand_in cusparse 12 && stand_in cufft 12 &&
	program routines programs/routines.cu -x c++ -Xcompiler -fno-plt &&
	program krylov workloads/steps/krylov.cu -x c++ -include cuda_runtime.h -Xlinker -z,now &&
	program spectral workloads/steps/spectral.cu
'

test_expect_success 'every routine is right in tiles' '
	passes 3 ./routines gemm tables vectors wide sparse fft lt by-rows gelu &&
	test_must_be_empty err && no_inner_kernels &&
	reports ".kernels | length == 59 and all(.split_launches > 0)" &&
	calls cublasSgemm 8 8 && calls cublasZdotc 1 1 && calls cublasDnrm2 1 2 "only one block"
'

test_expect_success 'the first call of a kind that the library may refuse runs at home' '
	calls cublasGemmEx 1 2 "not yet accepted" && calls cublasLtMatmul 8 16 "not yet accepted" &&
	calls cusparseSpMV 3 6 "not yet accepted" && calls cufftExecZ2Z 6 9 "not yet accepted"
'

test_expect_success 'a product is cut along its rows, columns or batches, and keeps its modes' '
	tiles 6 "cublasZgemm_v2 32x5x3x1 math=3 atomics=1" &&
	tiles 16 "cublasDgemm_v2 7x32x5x1 math=0 atomics=0" &&
	tiles 4 "cublasSgemmStridedBatched 9x5x4x2 " && ! grep "^home cublas[SDCZ]gem[mv]_" calls
'

test_expect_success 'tables of pointers are cut along the batch, unless one leads out of the heap' '
	tiles 6 "cublasSgemmBatched 40x3x2x2 " && tiles 6 "cublasCgemmBatched 2x2x2x40 " &&
	calls cublasGemmBatchedEx 1 2 "not yet accepted" && calls cublasDgemmBatched 2 3 "not from cudaMalloc"
'

test_expect_success 'the functions whose sizes have 64 bits are cut alike' '
	calls cublasSgemm_64 2 2 && calls cublasDscal_64 1 1 && tiles 3 "cublasDdot_v2_64 1x1x256x1 " &&
	tiles 6 "cublasDgemmBatched_64 3x2x2x1 " && tiles 3 "cublasGemmStridedBatchedEx_64 4x4x4x1 "
'

test_expect_success 'so are matrices that are stored by rows, and the input of GELU' '
	tiles 3 "cublasLtMatmul 32x3x2x1" && tiles 3 "cublasLtMatmul 3x32x2x1" &&
	tiles 3 "cublasLtMatmul 32x4x4x1" && tiles 3 "cublasLtMatmul 8x4x4x1" && tiles 3 "cublasLtMatmul 8x32x4x1"
'

test_expect_success 'a cube is transformed in slabs, and then in lines' '
	tiles 6 "cufftXtExec 1x10x10 batch=2$" && tiles 2 "cufftXtExec 1x1x6 batch=36$"
'

test_expect_success 'the report names the calls whose sums were regrouped' '
	reports "[.kernels[] | {(.name): .regroups_sums}] | add |
		.cublasSgemm and .cublasDdot and .cufftExecC2C and (.cublasDcopy or .cublasDscal | not)"
'

test_expect_success 'errors, unusual calls, managed memory and a reset are as without RHAC' '
	rm calls && passes 2 --staged --debug ./routines unusual offsets managed reset &&
	! grep -v "^rhac: [0-9.]* s: " err &&
	calls cublasGemmEx 0 1 "not yet accepted" && calls cublasDasum 4 4 &&
	calls cublasDdot 2 3 "not from cudaMalloc" && tiles 0 cublasLtMatmul
'

test_expect_success 'a rank counts the entries of its rows again only after their offsets have changed' '
	calls cusparseSpMV 17 18 "not yet accepted" &&
	test "$(sed -n "s/.*rank 0 has counted \([0-9]*\) .*/\1/p" err | xargs)" = "128 256 384 128 256 384"
'

test_expect_success 'they stay right where chance moves the work between home and the ranks' '
	RHAC_TEST_POLICY_SEED=1 passes 2 --split=auto ./routines fft tables vectors beside sparse offsets lt gelu &&
	reports ".kernels | any(.split_launches > 0) and any(.split_launches < .launches / 2)"
'

# The large array has 512 KiB, and half of it goes to rank 1 and back once.
test_expect_success '--exact-sums keeps a sum at home, which fetches only what that uses' '
	passes 2 --exact-sums ./routines beside && no_inner_kernels &&
	calls cublasDscal 8 8 && calls cublasDdot 0 4 exact-sums && test "$(moved)" -lt 600000
'

# Each rank needs a plane of 8 by 8 doubles from the other, and each sum has one more.
test_expect_success 'a step of conjugate gradients moves its halos, and a transform its transposes' '
	passes 2 ./krylov 8 25 && no_inner_kernels && calls cusparseSpMV 24 25 "not yet accepted" &&
	reports ".step | .plans == 0 and .bytes == 2 * 8 * 8 * 8 + 2 * 8" &&
	passes 2 ./spectral 8 6 && reports ".step | .plans == 0 and .bytes == 4 * 8 * 8 * 8 * 16 / 2"
'

test_expect_success 'at home that step is the same, without the calls inside the libraries' '
	rhac run --predict --report=report.json ./krylov 8 25 && no_inner_kernels &&
	reports ".step.operations | .launches == 7 and .copies == 2 and .waits + .other_calls == 0" &&
	passes 2 --split=auto ./krylov 8 25 && no_inner_kernels
'

test_expect_success 'with one rank, calls go straight to the library' '
	rm calls && passes 1 ./routines beside && tiles 0 . &&
	reports "[.kernels[].name] == [\"stand_in_product\"]"
'

test_expect_success 'calls stay at home if a rank cannot start the library, or plan for its tile' '
	STAND_IN_FAILS="cublasCreate_v2 cufftMakePlanMany64 cublasLtMatmulAlgoGetHeuristic" \
		passes 2 ./routines beside fft lt && grep "^rhac: nothing was split" err && no_inner_kernels &&
	calls cublasDscal 0 8 "could not load" && calls cufftExecC2C 0 6 "could not prepare" &&
	calls cublasLtMatmul 0 6 "could not prepare"
'

test_expect_success 'or if the program has changed the precision' '
	passes 2 env NVIDIA_TF32_OVERRIDE=0 ./routines beside && calls cublasDscal 0 8 "differ in variables"
'

test_expect_success 'a tile that fails is an error of the program' '
	STAND_IN_FAILS=cublasDscal_v2 test_expect_code 2 on 2 ./routines beside &&
	grep "^rhac: cublasDscal_v2 has failed on rank .* status 15" err && grep "launch fail" err
'

test_expect_success 'ranks load the libraries that a program has, ahead of its calls' '
	RHAC_TEST_CODE_CACHE=1 passes 2 --debug ./krylov 12 60 &&
	for library in cublas cusparse; do
		test "$(grep -c "rank [01] has loaded .*/lib$library.so.* ahead" err)" = 2 || return 1
	done
'

test_done
