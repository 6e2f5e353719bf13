#!/bin/bash
#SBATCH --job-name=particles
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=16
#SBATCH --time=00:20:00

# One rank for each socket. srun binds it to its own CPUs, and knncore starts a thread for each.
# mpi4py must be built against the cluster's MPI, and not the one from the "mpich" package.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --cpu-bind=cores python particles.py "${1:-300000000}"
