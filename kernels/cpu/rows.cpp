#include <whorl/kernels/cpu/parallel.h>
#include <whorl/kernels/cpu/rows.h>

#include <vector>

namespace whorl::kernels::cpu {

void copy_rows(const Shape& field, const Source& source, Sink& sink) {
  constexpr Index floats_at_once = 2048;  // a quarter of an L1 cache
  const Index pieces = std::min(field.w, divide_up(field.w * field.c, floats_at_once));
  const Index cells = divide_up(field.w, pieces);
  const Index across = divide_up(field.w, cells);
  const Index count = field.n * field.d * field.h * across;
  GuidedSchedule{.items = count, .workers = workers_for(count, cells * field.c)}.for_each_task(
      [&](Range range, int task, int worker) {
        std::vector<float> values(cells * field.c + slack);
        for (Index index = range.first; index < range.end(); ++index) {
          const Index line = index / across;
          const Index x = index % across * cells;
          const Row row{.sample = line / (field.d * field.h),
                        .z = line / field.h % field.d,
                        .y = line % field.h,
                        .cells = {x, std::min(cells, field.w - x)}};
          source.read(row, values.data(), worker);
          sink.write(row, values.data(), task);
        }
      });
  sink.close();
}

}  // namespace whorl::kernels::cpu
