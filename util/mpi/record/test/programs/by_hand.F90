! A broadcast along a chain, in any of Fortran's three bindings.
program by_hand
#ifdef USE_MPI_F08
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#ifdef MPIF_H
  include 'mpif.h'
#endif
  integer :: rank, ranks, step, values(16), err

  call MPI_Init(err)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, err)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, err)
  do step = 1, 5
    values = step * (rank + 1)
    if (rank > 0) call MPI_Recv(values, 16, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &
                                MPI_STATUS_IGNORE, err)
    if (rank < ranks - 1) call MPI_Send(values, 16, MPI_INTEGER, rank + 1, 0, MPI_COMM_WORLD, err)
    call MPI_Allreduce(MPI_IN_PLACE, values, 16, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, err)
  end do
  call MPI_Finalize(err)
end program
