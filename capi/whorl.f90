! Applying a trained model to a solver's own arrays, from Fortran 2018. Compile this file with the solver, and link
! libwhorl. The procedures are those of whorl_c.h, and docs/reference/c-api.md has the rules in full.
!
! Axes are named as an array is declared: u(nx, ny, nz, 3) has the axes "xyzc".
module whorl
  use, intrinsic :: iso_c_binding
  implicit none
  private

  public :: whorl_model, whorl_array, whorl_load, whorl_free, whorl_describe, whorl_input_shape, whorl_output_shape
  public :: whorl_set_stream, whorl_set_periodic, whorl_encode, whorl_decode, whorl_predict, whorl_message
  public :: whorl_set_parameter, whorl_set_inputs

  integer, parameter, public :: whorl_ok = 0, whorl_failed = 1, whorl_bad_input = 2, whorl_out_of_memory = 3
  integer, parameter, public :: whorl_float = 4, whorl_double = 8

  integer, parameter :: max_axes = 6, fortran_order = 1

  type :: whorl_model
    private
    type(c_ptr) :: handle = c_null_ptr
  end type

  ! An array by its address: for memory on a GPU, for strides, and for an input and an output of different kinds.
  type :: whorl_array
    private
    type(c_ptr) :: address = c_null_ptr
    integer :: value_type = 0
    character(32) :: axes = ""
    integer :: rank = 0, stride_count = 0
    integer(c_int64_t) :: sizes(max_axes) = 0, strides(max_axes) = 0
  end type

  type, bind(c) :: c_array
    type(c_ptr) :: address
    integer(c_int) :: value_type
    type(c_ptr) :: axes
    integer(c_int64_t) :: sizes(max_axes)
    integer(c_int) :: order
    integer(c_int64_t) :: strides(max_axes)
  end type

  interface whorl_array
    module procedure array_at
  end interface

  ! status = whorl_encode(model, input, input_axes, output, output_axes), or with two of whorl_array in their place.
  interface whorl_encode
    module procedure encode_floats, encode_doubles, encode_arrays
  end interface
  interface whorl_decode
    module procedure decode_floats, decode_doubles, decode_arrays
  end interface
  interface whorl_predict
    module procedure predict_floats, predict_doubles, predict_arrays
  end interface

  ! status = whorl_set_inputs(model, inputs, axes), or with a whorl_array in their place.
  interface whorl_set_inputs
    module procedure set_input_floats, set_input_doubles, set_input_array
  end interface
  interface whorl_set_parameter
    module procedure set_float_parameter, set_double_parameter
  end interface

  abstract interface
    integer(c_int) function c_operation(model, input, output) bind(c)
      import
      type(c_ptr), value :: model
      type(c_array), intent(in) :: input, output
    end function
  end interface
  procedure(c_operation), bind(c, name="whorl_encode") :: c_encode
  procedure(c_operation), bind(c, name="whorl_decode") :: c_decode
  procedure(c_operation), bind(c, name="whorl_predict") :: c_predict

  interface
    integer(c_int) function c_load(run, device, precision, threads, model) bind(c, name="whorl_load")
      import
      character(kind=c_char), intent(in) :: run(*), device(*), precision(*)
      integer(c_int), value :: threads
      type(c_ptr), intent(out) :: model
    end function

    subroutine c_free(model) bind(c, name="whorl_free")
      import
      type(c_ptr), value :: model
    end subroutine

    integer(c_int) function c_describe(model, key, text) bind(c, name="whorl_describe")
      import
      type(c_ptr), value :: model
      character(kind=c_char), intent(in) :: key(*)
      type(c_ptr), intent(out) :: text
    end function

    integer(c_int) function c_input_shape(model, axes, sizes) bind(c, name="whorl_input_shape")
      import
      type(c_ptr), value :: model
      character(kind=c_char), intent(in) :: axes(*)
      integer(c_int64_t), intent(inout) :: sizes(*)
    end function

    integer(c_int) function c_output_shape(model, input_axes, input_sizes, output_axes, output_sizes) &
        bind(c, name="whorl_output_shape")
      import
      type(c_ptr), value :: model
      character(kind=c_char), intent(in) :: input_axes(*), output_axes(*)
      integer(c_int64_t), intent(in) :: input_sizes(*)
      integer(c_int64_t), intent(inout) :: output_sizes(*)
    end function

    integer(c_int) function c_set_stream(model, stream) bind(c, name="whorl_set_stream")
      import
      type(c_ptr), value :: model, stream
    end function

    integer(c_int) function c_set_periodic(model, axes) bind(c, name="whorl_set_periodic")
      import
      type(c_ptr), value :: model
      character(kind=c_char), intent(in) :: axes(*)
    end function

    integer(c_int) function c_set_parameter(model, name, value) bind(c, name="whorl_set_parameter")
      import
      type(c_ptr), value :: model
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: value
    end function

    integer(c_int) function c_set_inputs(model, inputs) bind(c, name="whorl_set_inputs")
      import
      type(c_ptr), value :: model
      type(c_array), intent(in) :: inputs
    end function

    type(c_ptr) function c_message() bind(c, name="whorl_message")
      import
    end function

    integer(c_int) function c_refuse(why) bind(c, name="whorl_refuse")
      import
      character(kind=c_char), intent(in) :: why(*)
    end function

    integer(c_size_t) function c_length(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  integer function whorl_load(run, model, device, precision, threads) result(status)
    character(*), intent(in) :: run
    type(whorl_model), intent(out) :: model
    character(*), intent(in), optional :: device, precision
    integer, intent(in), optional :: threads
    character(64) :: chosen_device, chosen_precision
    integer(c_int) :: chosen_threads
    chosen_device = "auto"
    chosen_precision = "auto"
    chosen_threads = 0
    if (present(device)) chosen_device = device
    if (present(precision)) chosen_precision = precision
    if (present(threads)) chosen_threads = threads
    status = c_load(to_c(run), to_c(chosen_device), to_c(chosen_precision), chosen_threads, model%handle)
  end function

  subroutine whorl_free(model)
    type(whorl_model), intent(inout) :: model
    call c_free(model%handle)
    model%handle = c_null_ptr
  end subroutine

  integer function whorl_describe(model, key, text) result(status)
    type(whorl_model), intent(in) :: model
    character(*), intent(in) :: key
    character(:), allocatable, intent(out) :: text
    type(c_ptr) :: address
    text = ""
    status = c_describe(model%handle, to_c(key), address)
    if (status == whorl_ok) call from_c(address, text)
  end function

  integer function whorl_input_shape(model, axes, sizes) result(status)
    type(whorl_model), intent(in) :: model
    character(*), intent(in) :: axes
    integer, intent(out) :: sizes(:)
    integer(c_int64_t) :: wide(size(sizes))
    wide = 0
    status = check_rank(axes, size(sizes))
    if (status == whorl_ok) status = c_input_shape(model%handle, to_c(axes), wide)
    sizes = int(wide)
  end function

  integer function whorl_output_shape(model, input_axes, input_sizes, output_axes, output_sizes) result(status)
    type(whorl_model), intent(in) :: model
    character(*), intent(in) :: input_axes, output_axes
    integer, intent(in) :: input_sizes(:)
    integer, intent(out) :: output_sizes(:)
    integer(c_int64_t) :: wide(size(output_sizes))
    wide = 0
    status = check_rank(input_axes, size(input_sizes))
    if (status == whorl_ok) status = check_rank(output_axes, size(output_sizes))
    if (status == whorl_ok) &
      status = c_output_shape(model%handle, to_c(input_axes), int(input_sizes, c_int64_t), to_c(output_axes), wide)
    output_sizes = int(wide)
  end function

  ! CUDA Fortran and OpenACC hold a stream as an integer of this kind.
  integer function whorl_set_stream(model, stream) result(status)
    type(whorl_model), intent(in) :: model
    integer(c_intptr_t), intent(in) :: stream
    status = c_set_stream(model%handle, transfer(stream, c_null_ptr))
  end function

  integer function whorl_set_periodic(model, axes) result(status)
    type(whorl_model), intent(in) :: model
    character(*), intent(in) :: axes
    status = c_set_periodic(model%handle, to_c(axes))
  end function

  function whorl_message() result(text)
    character(:), allocatable :: text
    call from_c(c_message(), text)
  end function

  type(whorl_array) function array_at(address, value_type, axes, sizes, strides) result(array)
    type(c_ptr), intent(in) :: address
    integer, intent(in) :: value_type
    character(*), intent(in) :: axes
    integer, intent(in) :: sizes(:)
    integer(c_int64_t), intent(in), optional :: strides(:)
    array%address = address
    array%value_type = value_type
    array%axes = axes
    array%rank = size(sizes)
    array%stride_count = size(sizes)
    if (size(sizes) <= max_axes) array%sizes(:size(sizes)) = sizes
    if (.not. present(strides)) return
    array%stride_count = size(strides)
    if (size(strides) <= max_axes) array%strides(:size(strides)) = strides
  end function

  ! For a section such as u(1:n, 1:n, :), the compiler passes these a packed copy.

  integer function encode_floats(model, input, input_axes, output, output_axes) result(status)
    type(whorl_model), intent(in) :: model
    real(c_float), contiguous, target, intent(in) :: input(..)
    real(c_float), contiguous, target, intent(inout) :: output(..)
    character(*), intent(in) :: input_axes, output_axes
    status = encode_arrays(model, view(input, whorl_float, input_axes), view(output, whorl_float, output_axes))
  end function

  integer function encode_doubles(model, input, input_axes, output, output_axes) result(status)
    type(whorl_model), intent(in) :: model
    real(c_double), contiguous, target, intent(in) :: input(..)
    real(c_double), contiguous, target, intent(inout) :: output(..)
    character(*), intent(in) :: input_axes, output_axes
    status = encode_arrays(model, view(input, whorl_double, input_axes), view(output, whorl_double, output_axes))
  end function

  integer function encode_arrays(model, input, output) result(status)
    type(whorl_model), intent(in) :: model
    type(whorl_array), intent(in) :: input, output
    status = apply(c_encode, model, input, output)
  end function

  integer function decode_floats(model, input, input_axes, output, output_axes) result(status)
    type(whorl_model), intent(in) :: model
    real(c_float), contiguous, target, intent(in) :: input(..)
    real(c_float), contiguous, target, intent(inout) :: output(..)
    character(*), intent(in) :: input_axes, output_axes
    status = decode_arrays(model, view(input, whorl_float, input_axes), view(output, whorl_float, output_axes))
  end function

  integer function decode_doubles(model, input, input_axes, output, output_axes) result(status)
    type(whorl_model), intent(in) :: model
    real(c_double), contiguous, target, intent(in) :: input(..)
    real(c_double), contiguous, target, intent(inout) :: output(..)
    character(*), intent(in) :: input_axes, output_axes
    status = decode_arrays(model, view(input, whorl_double, input_axes), view(output, whorl_double, output_axes))
  end function

  integer function decode_arrays(model, input, output) result(status)
    type(whorl_model), intent(in) :: model
    type(whorl_array), intent(in) :: input, output
    status = apply(c_decode, model, input, output)
  end function

  integer function predict_floats(model, input, input_axes, output, output_axes) result(status)
    type(whorl_model), intent(in) :: model
    real(c_float), contiguous, target, intent(in) :: input(..)
    real(c_float), contiguous, target, intent(inout) :: output(..)
    character(*), intent(in) :: input_axes, output_axes
    status = predict_arrays(model, view(input, whorl_float, input_axes), view(output, whorl_float, output_axes))
  end function

  integer function predict_doubles(model, input, input_axes, output, output_axes) result(status)
    type(whorl_model), intent(in) :: model
    real(c_double), contiguous, target, intent(in) :: input(..)
    real(c_double), contiguous, target, intent(inout) :: output(..)
    character(*), intent(in) :: input_axes, output_axes
    status = predict_arrays(model, view(input, whorl_double, input_axes), view(output, whorl_double, output_axes))
  end function

  integer function predict_arrays(model, input, output) result(status)
    type(whorl_model), intent(in) :: model
    type(whorl_array), intent(in) :: input, output
    status = apply(c_predict, model, input, output)
  end function

  integer function set_float_parameter(model, name, value) result(status)
    type(whorl_model), intent(in) :: model
    character(*), intent(in) :: name
    real(c_float), intent(in) :: value
    status = set_double_parameter(model, name, real(value, c_double))
  end function

  integer function set_double_parameter(model, name, value) result(status)
    type(whorl_model), intent(in) :: model
    character(*), intent(in) :: name
    real(c_double), intent(in) :: value
    status = c_set_parameter(model%handle, to_c(name), value)
  end function

  integer function set_input_floats(model, inputs, axes) result(status)
    type(whorl_model), intent(in) :: model
    real(c_float), contiguous, target, intent(in) :: inputs(..)
    character(*), intent(in) :: axes
    status = set_input_array(model, view(inputs, whorl_float, axes))
  end function

  integer function set_input_doubles(model, inputs, axes) result(status)
    type(whorl_model), intent(in) :: model
    real(c_double), contiguous, target, intent(in) :: inputs(..)
    character(*), intent(in) :: axes
    status = set_input_array(model, view(inputs, whorl_double, axes))
  end function

  integer function set_input_array(model, inputs) result(status)
    type(whorl_model), intent(in) :: model
    type(whorl_array), intent(in) :: inputs
    character(kind=c_char), target :: axes(max_axes + 1)
    type(c_array) :: c_inputs
    status = lower(inputs, axes, c_inputs)
    if (status == whorl_ok) status = c_set_inputs(model%handle, c_inputs)
  end function

  ! `values` is contiguous already. Saying so here would let a compiler pass a copy that dies on return.
  type(whorl_array) function view(values, value_type, axes)
    type(*), target, intent(in) :: values(..)
    integer, intent(in) :: value_type
    character(*), intent(in) :: axes
    view = array_at(c_null_ptr, value_type, axes, shape(values))
    if (all(shape(values) > 0)) view%address = c_loc(values)
  end function

  integer function apply(operation, model, input, output) result(status)
    procedure(c_operation) :: operation
    type(whorl_model), intent(in) :: model
    type(whorl_array), intent(in) :: input, output
    character(kind=c_char), target :: input_axes(max_axes + 1), output_axes(max_axes + 1)
    type(c_array) :: c_input, c_output
    status = lower(input, input_axes, c_input)
    if (status == whorl_ok) status = lower(output, output_axes, c_output)
    if (status == whorl_ok) status = operation(model%handle, c_input, c_output)
  end function

  ! `lowered` points to `letters`.
  integer function lower(array, letters, lowered) result(status)
    type(whorl_array), intent(in) :: array
    character(kind=c_char), target, intent(out) :: letters(max_axes + 1)
    type(c_array), intent(out) :: lowered
    letters = transfer(trim(array%axes) // repeat(c_null_char, size(letters)), letters, size(letters))
    lowered = c_array(array%address, array%value_type, c_loc(letters), array%sizes, fortran_order, array%strides)
    status = check_rank(array%axes, array%rank)
    if (status == whorl_ok) status = check_rank(array%axes, array%stride_count)
  end function

  integer function check_rank(axes, rank) result(status)
    character(*), intent(in) :: axes
    integer, intent(in) :: rank
    character(12) :: number
    status = whorl_ok
    if (len_trim(axes) == rank .and. rank <= max_axes) return
    write (number, "(i0)") rank
    status = c_refuse(to_c("The axes '" // trim(axes) // "' do not fit a rank of " // trim(number) // &
                           ". Each axis takes one letter, and there are at most 6."))
  end function

  pure function to_c(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, c_char) :: to_c
    to_c = trim(text) // c_null_char
  end function

  subroutine from_c(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    integer :: i
    call c_f_pointer(address, letters, [c_length(address)])
    allocate (character(size(letters)) :: text)
    do i = 1, size(letters)
      text(i:i) = letters(i)
    end do
  end subroutine

end module
