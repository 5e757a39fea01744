#!/bin/sh
# The benchmark runs, notices a wrong result and does its arithmetic.  Nothing here is about speed.
# shellcheck source=util/tools/launch/test/expect.sh
. "${srcdir:-.}/util/tools/launch/test/expect.sh"

bench=${srcdir:-.}/util/tools/mpi_bench/fi_sched_mpi_bench
make_scratch

# The ratios to ucc are 0.5, 2 and 0.25, though the ratio of the medians is 1.
for result in '1 ucc 2' '1 sched 1' '2 ucc 3' '2 sched 6' '3 ucc 12' '3 sched 3' '1 mpich5 9'; do
	echo "${result%% *} shm 2 allreduce 65536 untouched ${result#* }"
done >"$scratch/known"
printf '1 shm 4 init 0 untouched %s\n' 'openmpi4 100000' 'sched 300000' >>"$scratch/known"

expect 0 '^allreduce +64K untouched +- +- +3.00 +9.00 +3.00 +0.500 0.25-2.00 +ucc +0.6 met$' \
	"$bench" -i "$scratch/known"
expect 0 '^init +shm +4 +100 +300 +200 ms +150 MISSED$' "$bench" -i "$scratch/known"
printf '1 shm 4 init 0 untouched %s\n' 'openmpi4 100000' 'libfabric 340000' 'sched 400000' \
	>"$scratch/init"
expect 0 '^init +shm +4 +340 +400 +60.0 ms +150 met$' "$bench" -i "$scratch/init"
printed 1 '^libfabric +shm +4 +100 +340 +240 ms *$'
# These ratios are 1.5, 1 and 2, and the ratio of the medians is 2.
printf '%s shm 2 halo 1024 untouched sched %s\n' 1 3 2 4 3 4 >"$scratch/halo"
printf '%s shm 2 halo 8 %s sched %s\n' 1 untouched 2 2 untouched 4 3 untouched 2 1 rewritten 1 \
	>>"$scratch/halo"
expect 0 'time at 1K over time at 8: 1.500 +1.1 MISSED$' "$bench" -i "$scratch/halo"
expect 2 'line 4 is not a result' "$bench" -i "$0"
expect 2 'cannot read' "$bench" -i "$scratch/none"
expect 2 'cannot write' "$bench" -o "$scratch/none/raw"
expect 2 'there are no results' "$bench" -i /dev/null
expect 2 'cases takes a list' "$bench" -c allreduce,nonesuch
expect 2 'cpus takes a list' "$bench" --cpus first
for cpus in 0 0,1,2,3 0-2,4-8:2; do
	expect 0 '^1 of 2 targets met' "$bench" --cpus $cpus -i "$scratch/known"
done
expect 2 'ranks takes 2 to 128' "$bench" -n 1
expect 2 'multiple of 4' "$bench" -l hosts -n 6
expect 2 'multiples of 8' "$bench" -s 8,12

if command -v gnuplot >/dev/null; then
	expect 0 '^1 of 2 targets met' "$bench" -i "$scratch/known" --chart "$scratch/svg"
	expect 0 '>allreduce<' cat "$scratch/svg"
else
	skip chart 'install gnuplot-nox'
fi

# The script builds its own programs, with no sanitizer and for no other libfabric.
if ! is_full; then
	:
elif [ -n "${SANITIZE_CFLAGS:-}" ]; then
	skip jobs 'they cannot load a layer that is built with a sanitizer'
elif [ -z "${OPENMPI_EXEC:-}" ] || [ ! -x /usr/bin/mpicc.openmpi ]; then
	skip jobs 'install openmpi-bin and libopenmpi-dev'
elif may_unshare jobs; then
	cases=barrier,allreduce,iallreduce,persistent,bcast,allgather,alltoall,reduce_scatter
	expect 0 '^# mpich5: skipped' "$bench" --exec util/mpi/fi_sched_exec -r 1 -t 0 -s 1K \
		-c $cases,alternating,moving,sleep,compute,dup,loop,pattern,pieces,halo,halo_copy \
		-o "$scratch/raw"
	expect 0 '^reduce_scatter +1K rewritten +[0-9.]+ +- +- +- +[0-9.]+ .* openmpi4 +1 ' \
		"$bench" -i "$scratch/raw"
	cases=gather,scatter,reduce,scan,vector,maxloc,user_op,iuser_op,alltoallv,resizing,split
	expect 0 '^One host, 3 ranks' "$bench" --exec util/mpi/fi_sched_exec -r 1 -t 0 -s 1K -n 3 \
		-l shm -c $cases,beside,nap
	printed 28 '^[a-z_]+ +1K '
	expect 0 '^libfabric +shm +4 ' "$bench" --exec util/mpi/fi_sched_exec -r 1 -c init
	expect 0 '^Four hosts, 8 ranks: messages' "$bench" --exec "$PWD/util/mpi/fi_sched_exec" -r 1 -t 0 \
		-s 8 -n 8 -l hosts -c alltoall -b untouched
	printed 1 '^Four hosts, geometric mean'

	mpicc.openmpi -shared -fPIC -o "$scratch/wrong.so" "${0%/*}/wrong.c"
	printf '#!/bin/sh\nLD_PRELOAD=%s exec "$@"\n' "$scratch/wrong.so" >"$scratch/spoil"
	chmod +x "$scratch/spoil"
	expect 1 'wrong result of allreduce on rank .: element 77 ' \
		"$bench" --exec "$scratch/spoil" -p sched -c allreduce -s 1K -l shm -r 1 -t 0
	expect 1 'wrong result of bcast on rank 0: element 77 ' \
		"$bench" --exec "$scratch/spoil" -p sched -c bcast -s 2K -b untouched -l shm -r 1 -t 5
	expect 1 'wrong result of barrier' env SKIP_BARRIERS=1 \
		"$bench" --exec "$scratch/spoil" -p sched -c barrier -l shm -r 1 -t 0
fi

summary
