! Collectives through mpif.h, or with USE_MPI or USE_MPI_F08 through those modules.
! HAS_SUBARRAYS is MPI_SUBARRAYS_SUPPORTED.
! With MAIN it is a program, which takes the argument of mixed.c.

#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif

module checks
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  use, intrinsic :: iso_c_binding
  implicit none
#if !defined(USE_MPI) && !defined(USE_MPI_F08)
  include 'mpif.h'
#endif
  ! So long that a nonblocking reduction goes to the library unless the provider computes it.
  integer, parameter :: long = 300000
  integer :: rank, ranks, total, ierr
  HANDLE(MPI_Request) :: request

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what

    if (holds) return
    print *, 'rank', rank, 'fails ', what
    error stop
  end subroutine

  subroutine wait()
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierr)
  end subroutine

  subroutine in_place()
    integer :: n, all(ranks)

    n = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, n, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierr)
    call check(n == total, 'an allreduce in place')
    all = 0
    all(rank + 1) = rank + 1
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, 1, MPI_INTEGER, &
                       MPI_COMM_WORLD, ierr)
    call check(sum(all) == total, 'an allgather in place')
  end subroutine

  subroutine from_bottom()
    integer, volatile :: first, second
    integer(MPI_ADDRESS_KIND) :: addresses(2)
    HANDLE(MPI_Datatype) :: both

    first = rank + 5
    second = rank + 7
    call MPI_Get_address(first, addresses(1), ierr)
    call MPI_Get_address(second, addresses(2), ierr)
    call MPI_Type_create_hindexed(2, [1, 1], addresses, MPI_INTEGER, both, ierr)
    call MPI_Type_commit(both, ierr)
    call MPI_Ibcast(MPI_BOTTOM, 1, both, 0, MPI_COMM_WORLD, request, ierr)
    call MPI_Type_free(both, ierr)
    call wait()
    call check(first == 5 .and. second == 7, 'a broadcast from MPI_BOTTOM')
  end subroutine

#ifdef USE_MPI_F08
#define USER_OP(name, result) subroutine name(a, b, n, datatype); type(c_ptr), value :: a, b; \
  integer :: n; type(MPI_Datatype) :: datatype; integer, pointer :: x(:), y(:); \
  call c_f_pointer(a, x, [n]); call c_f_pointer(b, y, [n]); y = result; end subroutine
#else
#define USER_OP(name, result) subroutine name(x, y, n, datatype); \
  integer :: n, datatype, x(n), y(n); y = result; end subroutine
#endif
  USER_OP(add, x + y)
  USER_OP(spoil, x - x)

  subroutine user_op()
    HANDLE(MPI_Op) :: op
    integer, asynchronous :: own, result

    own = rank + 1
    call MPI_Op_create(add, .true., op, ierr)
    call MPI_Allreduce(own, result, 1, MPI_INTEGER, op, MPI_COMM_WORLD, ierr)
    call check(result == total, 'a user op')
    result = 0
    call MPI_Iallreduce(own, result, 1, MPI_INTEGER, op, MPI_COMM_WORLD, request, ierr)
    call MPI_Op_free(op, ierr)
    call MPI_Op_create(spoil, .true., op, ierr)
    call wait()
    call MPI_Op_free(op, ierr)
    call check(result == total, 'a user op that has been freed')
  end subroutine

#define REDUCES(declaration, count, datatype, op, own, expected) block; \
  declaration, allocatable, asynchronous :: v(:); allocate(v(count)); v = own; \
  call MPI_Iallreduce(MPI_IN_PLACE, v, count, datatype, op, MPI_COMM_WORLD, request, ierr); \
  call wait(); call check(logical(all(expected)), "a sized type"); end block

  subroutine sized_types()
    HANDLE(MPI_Datatype) :: precise

    REDUCES(integer(1), long, MPI_INTEGER1, MPI_MIN, -rank, v == 1 - ranks)
    REDUCES(integer(2), long, MPI_INTEGER2, MPI_SUM, rank + 1, v == total)
    REDUCES(integer(4), long, MPI_INTEGER4, MPI_MAX, rank, v == ranks - 1)
    REDUCES(integer(8), long, MPI_INTEGER8, MPI_SUM, 2_8**40, v == ranks * 2_8**40)
    REDUCES(real(4), long, MPI_REAL4, MPI_SUM, rank + 1, v == total)
    REDUCES(real(8), long, MPI_REAL8, MPI_SUM, rank + 1, v == total)
    REDUCES(complex(4), long, MPI_COMPLEX8, MPI_PROD, (0, 1), v == (0, 1)**ranks)
    REDUCES(complex(8), long, MPI_COMPLEX16, MPI_PROD, (0, 1), v == (0, 1)**ranks)
    REDUCES(logical, long, MPI_LOGICAL, MPI_LOR, rank == 1, v)
    REDUCES(logical, long, MPI_LOGICAL, MPI_LAND, rank /= 1, .not. v)
    REDUCES(logical, long, MPI_LOGICAL, MPI_LXOR, rank < 2, .not. v)
    call MPI_Type_create_f90_real(15, MPI_UNDEFINED, precise, ierr)
    REDUCES(real(8), long, precise, MPI_SUM, rank + 1, v == total)
  end subroutine

  ! Some libraries add these as C's long double, so only their bytes are checked.
  subroutine widest_type()
    real(16) :: x

    x = rank + 1 / 3.0_16
    call MPI_Bcast(x, 1, MPI_REAL16, 0, MPI_COMM_WORLD, ierr)
    call check(x == 1 / 3.0_16, 'the widest type')
  end subroutine

  subroutine locations()
    integer :: whole(2)
    real :: single(2)
    double precision :: double(2)

    whole = [min(rank, 1), rank]
    single = whole
    double = whole
    call MPI_Allreduce(MPI_IN_PLACE, whole, 1, MPI_2INTEGER, MPI_MAXLOC, MPI_COMM_WORLD, ierr)
    call MPI_Allreduce(MPI_IN_PLACE, single, 1, MPI_2REAL, MPI_MAXLOC, MPI_COMM_WORLD, ierr)
    call MPI_Allreduce(MPI_IN_PLACE, double, 1, MPI_2DOUBLE_PRECISION, MPI_MINLOC, &
                       MPI_COMM_WORLD, ierr)
    call check(all(whole == 1) .and. all(single == 1) .and. all(double == 0), 'locations')
  end subroutine

  ! The binding describes a section by a datatype, which it frees before the wait.
  subroutine section()
#ifdef USE_MPI_F08
    integer, asynchronous :: a(12)
    integer :: i

    a = [(100 * rank + i, i = 1, 12)]
#ifdef HAS_SUBARRAYS
    call MPI_Ibcast(a(1:12:3), 4, MPI_INTEGER, 0, MPI_COMM_WORLD, request, ierr)
    call wait()
#else
    call MPI_Bcast(a(1:12:3), 4, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr)
#endif
    call check(all(a(1:12:3) == [1, 4, 7, 10]) .and. a(2) == 100 * rank + 2, 'a section')
#endif
  end subroutine

  subroutine new_communicator()
    HANDLE(MPI_Comm) :: reversed
    integer, asynchronous :: out(ranks), in(ranks), ones(ranks), places(ranks)
    integer :: i

    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, reversed, ierr)
    out = rank
    ones = 1
    places = [(i, i = 0, ranks - 1)]
    call MPI_Ialltoallv(out, ones, places, MPI_INTEGER, in, ones, places, MPI_INTEGER, &
                        reversed, request, ierr)
    call wait()
    call check(all(in == ranks - 1 - places), 'a new communicator')
    call MPI_Comm_free(reversed, ierr)
  end subroutine

  subroutine find_rank()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
    total = ranks * (ranks + 1) / 2
  end subroutine

  subroutine fortran_checks() bind(c)
    call find_rank()
    call in_place()
    call from_bottom()
    call user_op()
    call sized_types()
    call widest_type()
    call locations()
    call section()
    call new_communicator()
  end subroutine

  subroutine fortran_part() bind(c)
    HANDLE(MPI_Comm) :: comm
    real(8), asynchronous :: one
    integer :: value

    call find_rank()
    value = 0
    one = 1
    call MPI_Comm_dup(MPI_COMM_WORLD, comm, ierr)
    call MPI_Bcast(value, 1, MPI_INTEGER, 0, comm, ierr)
    call MPI_Iallreduce(MPI_IN_PLACE, one, 1, MPI_REAL8, MPI_SUM, comm, request, ierr)
    call wait()
    call MPI_Comm_free(comm, ierr)
    call check(value == 42 .and. one == ranks, 'its part beside C')
  end subroutine
end module

#ifdef MAIN
program main
  use checks

  call MPI_Init(ierr)
  if (command_argument_count() == 0) then
    call fortran_checks()
  else
    call fortran_part()
  end if
  call MPI_Finalize(ierr)
end program
#endif
