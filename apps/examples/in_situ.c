/* An MPI solver that compresses its own slab of a Taylor-Green vortex, and measures what that loses:
 *
 *   whorl-les --size 16 --out flow.h5 && whorl train --data flow.h5 --steps 200 --out run
 *   mpirun -n 2 in_situ_c run */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <whorl/capi/whorl_c.h>

enum { nx = 16, ny = 12, nz = 8 };

static double u[nz][ny][nx][3];
static double restored[nz][ny][nx][3];

static void check(int status) {
  if (status == WHORL_OK) return;
  fprintf(stderr, "Error: %s\n", whorl_message());
  MPI_Abort(MPI_COMM_WORLD, status);
}

static void set_vortex(int first_plane) {
  const double step = 2 * acos(-1) / nx;
  for (int k = 0; k < nz; ++k) {
    for (int j = 0; j < ny; ++j) {
      for (int i = 0; i < nx; ++i) {
        const double x = i * step;
        const double y = j * step;
        const double z = (first_plane + k) * step;
        u[k][j][i][0] = sin(x) * cos(y) * cos(z);
        u[k][j][i][1] = -cos(x) * sin(y) * cos(z);
        u[k][j][i][2] = 0;
      }
    }
  }
}

static double squared_error(void) {
  double sum = 0;
  for (int k = 0; k < nz; ++k) {
    for (int j = 0; j < ny; ++j) {
      for (int i = 0; i < nx; ++i) {
        for (int c = 0; c < 3; ++c) sum += pow(restored[k][j][i][c] - u[k][j][i][c], 2);
      }
    }
  }
  return sum;
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  set_vortex(rank * nz);

  whorl_model* model = NULL;
  check(whorl_load(argc > 1 ? argv[1] : "run", argc > 2 ? argv[2] : "auto", "fp32", /*threads=*/1, &model));
  check(whorl_set_periodic(model, "x")); /* A slab spans a whole period only along x. */

  whorl_array fields = {.data = u, .type = WHORL_DOUBLE, .axes = "zyxc", .shape = {nz, ny, nx, 3}};
  whorl_array latents = {.type = WHORL_FLOAT, .axes = "czyx"};
  check(whorl_output_shape(model, fields.axes, fields.shape, latents.axes, latents.shape));
  const int64_t count = latents.shape[0] * latents.shape[1] * latents.shape[2] * latents.shape[3];
  latents.data = malloc(count * sizeof(float));

  check(whorl_encode(model, &fields, &latents));
  fields.data = restored;
  check(whorl_decode(model, &latents, &fields));

  const double values = 3.0 * nz * ny * nx;
  double mse = squared_error() / (values * ranks);
  MPI_Allreduce(MPI_IN_PLACE, &mse, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("ratio %.6g mse %.6g\n", values / (double)count, mse);

  free(latents.data);
  whorl_free(model);
  return MPI_Finalize();
}
