#include <stdio.h>
#include <whorl/capi/whorl_c.h>

int main(int argc, char** argv) {
  whorl_model* model = NULL;
  const char* task = NULL;
  if (argc != 2 || whorl_load(argv[1], "cpu", "fp32", 1, &model) || whorl_describe(model, "task", &task)) return 1;
  puts(task);
  whorl_free(model);
  return 0;
}
