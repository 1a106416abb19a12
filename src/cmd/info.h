/* rhac info: the build, and every setting. */
#pragma once

int info_main(int argc, char **argv);
