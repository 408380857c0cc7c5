#include <whorl/apps/labs/checker/verdict.h>

#include <cstdio>

int main(int argc, char** argv) {
  if (argc == 5) whorl::labs::run_check(argv[1], argv[2], argv[3], argv[4]);
  fmt::print(stderr, "Usage: whorl-lab-check REPORT SUBMISSION.so GRADER.so CHECK\n`./run lab` runs this for you.\n");
  return 2;
}
