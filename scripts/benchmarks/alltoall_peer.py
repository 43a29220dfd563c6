"""Prints the seconds of one MPI_Alltoall. Takes the bytes from each rank to each, and how often to time it."""

import sys

from mpi4py import MPI

if __name__ == "__main__":
    world, count = MPI.COMM_WORLD, int(sys.argv[2])
    outbox, inbox = (bytearray(int(sys.argv[1]) * world.size) for _ in range(2))
    world.Barrier()
    start = MPI.Wtime()
    for _ in range(count):
        world.Alltoall(outbox, inbox)
        world.Barrier()  # as a spectrum ends with all ranks
    if world.rank == 0:
        print((MPI.Wtime() - start) / count)
