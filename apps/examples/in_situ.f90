! A solver with ghost cells that compresses a Taylor-Green vortex, and measures what that loses:
!
!   whorl-les --size 16 --out flow.h5 && whorl train --data flow.h5 --steps 200 --out run
!   in_situ_fortran run
program in_situ
  use, intrinsic :: iso_fortran_env, only: error_unit, real64
  use whorl
  implicit none

  integer, parameter :: nx = 16, ny = 12, nz = 16
  real(real64), parameter :: step = 2 * acos(-1.0_real64) / nx
  real(real64), save :: u(0:nx + 1, 0:ny + 1, 0:nz + 1, 3) = 0, restored(nx, ny, nz, 3)
  real(real64), allocatable, save :: latent(:, :, :, :)
  type(whorl_model) :: model
  character(4096) :: run = "run", device = "auto"
  integer :: i, j, k, sizes(4)

  do concurrent (k = 0:nz + 1, j = 0:ny + 1, i = 0:nx + 1)
    u(i, j, k, 1) = sin((i - 1) * step) * cos((j - 1) * step) * cos((k - 1) * step)
    u(i, j, k, 2) = -cos((i - 1) * step) * sin((j - 1) * step) * cos((k - 1) * step)
  end do

  if (command_argument_count() > 0) call get_command_argument(1, run)
  if (command_argument_count() > 1) call get_command_argument(2, device)
  call check(whorl_load(run, model, device=device, precision="fp32", threads=1))
  call check(whorl_set_periodic(model, "xz"))  ! The block spans only a part of the period along y.

  call check(whorl_output_shape(model, "xyzc", [nx, ny, nz, 3], "xyzc", sizes))
  allocate (latent(sizes(1), sizes(2), sizes(3), sizes(4)))

  call check(whorl_encode(model, u(1:nx, 1:ny, 1:nz, :), "xyzc", latent, "xyzc"))
  call check(whorl_decode(model, latent, "xyzc", restored, "xyzc"))

  print "(2(a, es12.6))", "ratio ", real(size(restored)) / size(latent), &
    " mse ", sum((restored - u(1:nx, 1:ny, 1:nz, :))**2) / size(restored)
  call whorl_free(model)

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status == whorl_ok) return
    write (error_unit, "(2a)") "Error: ", whorl_message()
    stop 1
  end subroutine

end program
