! Makes each form of call that the module offers, with floating-point traps on. fortran_test.cpp judges what it writes.
program fortran_solver
  use, intrinsic :: ieee_arithmetic, only: ieee_quiet_nan, ieee_value
  use, intrinsic :: iso_c_binding
  use whorl
  implicit none

  type(whorl_model) :: model
  character(16) :: device
  real(c_float), target, save :: u(2, 14, 10, 5), restored(2, 14, 10, 5), future(2, 14, 10, 3)
  real(c_double), target, save :: ghosted(2, 0:15, 0:11, 5) = 0
  integer(c_int64_t), parameter :: strides(4) = [1, 2, 2 * 16, 2 * 16 * 12]
  integer :: unit

  call get_command_argument(1, device)
  open (newunit=unit, file="unseen.bin", access="stream", action="read")
  read (unit) u
  close (unit)

  call check(whorl_load("run", model, device, "fp32", threads=2))
  call check(whorl_set_stream(model, 0_c_intptr_t))
  call compress()
  call whorl_free(model)

  call check(whorl_load("stepper   ", model, device=device, precision="fp32"))
  call step()
  call describe()
  call show(whorl_predict(model, u, "cxy", future, "cxyt"))
  call show(whorl_predict(model, u, "cxyt", future, "cxyt"))
  u(1, 1, 1, 1) = ieee_value(1.0_c_float, ieee_quiet_nan)
  call show(whorl_predict(model, u(:, :, :, 1:2), "cxyt", future, "cxyt"))
  call whorl_free(model)
  call whorl_free(model)
  call show(whorl_predict(model, u, "cxyt", future, "cxyt"))

contains

  subroutine compress()
    real(c_float), allocatable, target :: latent(:, :, :, :)
    real(c_double), allocatable :: wide(:, :, :, :)
    type(whorl_array) :: fields, latents
    integer :: sizes(4)
    call check(whorl_output_shape(model, "cxyn", shape(u), "cxyn", sizes))
    allocate (latent(sizes(1), sizes(2), sizes(3), sizes(4)), wide(sizes(1), sizes(2), sizes(3), sizes(4)))

    call check(whorl_encode(model, u(:, :, :, 1:0), "cxyn", latent(:, :, :, 1:0), "cxyn"))
    call check(whorl_encode(model, u, "cxyn", latent, "cxyn"))
    call check(whorl_decode(model, latent, "cxyn", restored, "cxyn"))
    call store("latent-float", latent)
    call store("restored-float", restored)

    ghosted(:, 1:14, 1:10, :) = u
    call check(whorl_encode(model, ghosted(:, 1:14, 1:10, :), "cxyn", wide, "cxyn"))
    call check(whorl_decode(model, wide, "cxyn", ghosted(:, 1:14, 1:10, :), "cxyn"))
    call store("latent-double", real(wide, c_float))
    call store("restored-double", real(ghosted(:, 1:14, 1:10, :), c_float))

    ghosted(:, 1:14, 1:10, :) = u
    latent = 0
    fields = whorl_array(c_loc(ghosted(1, 1, 1, 1)), whorl_double, "cxyn", shape(u), strides)
    latents = whorl_array(c_loc(latent), whorl_float, "cxyn", sizes)
    call check(whorl_encode(model, fields, latents))
    call check(whorl_decode(model, latents, fields))
    call store("latent-address", latent)
    call store("restored-address", real(ghosted(:, 1:14, 1:10, :), c_float))
  end subroutine

  subroutine step()
    real(c_float) :: wall(14, 10)
    integer :: i
    wall = reshape([(i, i = 0, 139)], shape(wall))
    call check(whorl_set_parameter(model, "Re ", 104.0))
    call check(whorl_set_inputs(model, wall, "xy"))
    call check(whorl_predict(model, u(:, :, :, 1:2), "cxyt", future, "cxyt"))
    call store("future-float", future)

    call check(whorl_set_parameter(model, "Re", 104.0_c_double))
    call check(whorl_set_inputs(model, real(wall, c_double), "xy"))
    ghosted(:, 1:14, 1:10, :) = u
    call check(whorl_predict(model, ghosted(:, 1:14, 1:10, 1:2), "cxyt", ghosted(:, 1:14, 1:10, 3:5), "cxyt"))
    call store("future-double", real(ghosted(:, 1:14, 1:10, 3:5), c_float))

    future = 0
    call check(whorl_predict(model, whorl_array(c_loc(ghosted(1, 1, 1, 1)), whorl_double, "cxyt", [2, 14, 10, 2], strides), &
                             whorl_array(c_loc(future), whorl_float, "cxyt", shape(future))))
    call store("future-address", future)
  end subroutine

  subroutine describe()
    character(:), allocatable :: channels
    integer :: sizes(4)
    call check(whorl_describe(model, "channels", channels))
    call check(whorl_input_shape(model, "cxyt", sizes))
    print "(3a, 4(1x, i0))", "channels ", channels, ", input", sizes
  end subroutine

  subroutine store(name, values)
    character(*), intent(in) :: name
    real(c_float), intent(in) :: values(:, :, :, :)
    open (newunit=unit, file=name // ".bin", access="stream", action="write")
    write (unit) values
    close (unit)
  end subroutine

  subroutine show(status)
    integer, intent(in) :: status
    print "(i0, 1x, a)", status, whorl_message()
  end subroutine

  subroutine check(status)
    integer, intent(in) :: status
    if (status /= whorl_ok) error stop whorl_message()
  end subroutine

end program
