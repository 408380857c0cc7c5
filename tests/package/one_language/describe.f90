program describe
  use whorl
  implicit none
  type(whorl_model) :: model
  character(4096) :: run
  character(:), allocatable :: task

  call get_command_argument(1, run)
  if (whorl_load(run, model, device="cpu") /= whorl_ok) stop 1
  if (whorl_describe(model, "task", task) /= whorl_ok) stop 1
  print "(a)", task
  call whorl_free(model)
end program
