"""Collectives through mpi4py, on buffers and on pickled objects."""

from array import array

from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size
ranks = range(size)

assert comm.bcast({"from": rank}, root=1) == {"from": 1}
assert comm.allgather("x" * rank) == ["x" * i for i in ranks]
assert comm.alltoall([(rank, i) for i in ranks]) == [(i, rank) for i in ranks]
assert comm.gather(rank**2) == (None if rank else [i**2 for i in ranks])
assert comm.scatter([[i] * i for i in ranks]) == [rank] * rank
assert comm.allreduce(rank) == sum(ranks)

data = array("d", [rank] * 100_000)
requests = [comm.Iallreduce(MPI.IN_PLACE, data), comm.Ibarrier()]
MPI.Request.Waitall(requests)
assert set(data) == {sum(ranks)}


def keep_left(left, right, _datatype):
    right[:] = left


first = MPI.Op.Create(keep_left, commute=False)
data = array("i", [rank + 10] * 3)
comm.Allreduce(MPI.IN_PLACE, data, op=first)
assert list(data) == [10] * 3
first.Free()

ring = comm.Create_cart([size], periods=[True])
assert ring.neighbor_allgather(rank) == [(rank - 1) % size, (rank + 1) % size]
ring.Free()

try:
    comm.Bcast(data, root=size)
except MPI.Exception as error:
    assert error.Get_error_class() == MPI.ERR_ROOT
else:
    raise AssertionError("a root out of range was accepted")
