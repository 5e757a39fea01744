#!/bin/sh
# The commands of fi_sched_goal, their exit statuses and their messages.
# shellcheck source=util/tools/launch/test/expect.sh
. "${srcdir:-.}/util/tools/launch/test/expect.sh"
# shellcheck source=util/mpi/test/mpi.sh
. "${srcdir:-.}/util/mpi/test/mpi.sh"

goal=util/tools/fi_sched_goal
samples=${srcdir:-.}/util/analysis/goal/test/samples
make_scratch

# given TEXT STATUS PATTERN ARGUMENT...: the command reads TEXT, with ';' for a newline, as -.
given() {
	printf '%s\n' "$1" | tr ';' '\n' >"$scratch/input"
	status=$2
	pattern=$3
	shift 3
	expect "$status" "$pattern" $goal "$@" - <"$scratch/input"
}

# Rank 1 reduces two messages and a vector of its own, by each op on each type.
every_reduction() {
	integers='int8 uint8 int16 uint16 int32 uint32 int64 uint64 int128 uint128'
	reals='float16 bfloat16 float double long_double'
	echo 'num_ranks 2'
	for rank in 0 1; do
		echo "rank $rank {"
		n=0
		for op in min max sum prod lor land lxor bor band bxor; do
			case $op in
			b*) types=$integers ;;
			m*) types="$integers $reals" ;;
			*) types="$integers $reals float_complex double_complex long_double_complex" ;;
			esac
			for type in $types; do
				n=$((n + 1))
				for m in a b; do
					[ $rank = 1 ] || echo "send 256b to 1 tag $n buf $m$n op $op $type"
					[ $rank = 0 ] || echo "$m$n: recv 256b from 0 tag $n buf x$n"
				done
				[ $rank = 0 ] || printf '%s\n' "c$n requires a$n" "c$n requires b$n" \
					"c$n: reduce 256b from y$n to z$n op $op $type with x$n"
			done
		done
		echo '}'
	done
}

stuck='num_ranks 1;rank 0 {;r: recv 8b from 0;}'
odd='num_ranks 1;rank 0 {;<a>&"\: calc 5;}'
time='^[0-9]+$'

every_reduction >"$scratch/reductions"
$goal gen bcast -n 1024 -s 8 -a linear >"$scratch/linear"
expect 0 '^ok: ranks=3 operations=11$' $goal check "$samples/typed.goal"
expect 0 '^1538542$' $goal simulate "$scratch/linear"
expect 0 '^bcast root=0 bytes=8 ranks=1024$' $goal detect "$scratch/linear"
expect 0 '^1$' sh -c "echo \$((26 * \$($goal optimize $scratch/linear | $goal simulate -) <= 1538542))"
expect 0 "$time" $goal run -i 1 "$scratch/reductions"
given "$stuck" 1 '^-:3: rank 0: r: unmatched receive' check
given 'num_ranks 1;;rank 1 {}' 2 '^-:3: there is no rank 1' check
given "$odd" 0 'label="&lt;a&gt;&amp;\\"\\\\: calc 5"' draw
given "$odd" 0 '<title>&lt;a&gt;&amp;"\\: calc 5$' draw --svg

if ! is_full; then
	summary
	exit
fi

given 'num_ranks 2;rank 0 {send 11b to 1};rank 1 {recv 11b from 0}' 0 '^138$' \
	simulate -L 100 -o 10 -g 1 -G 0.5 -O 1.8 -S 8
given "$stuck" 1 'unmatched receive' simulate
given "$stuck" 1 'unmatched receive' run
given 'num_ranks 1;rank 0 {recv 8b from 0 buf x}' 1 'unmatched receive' detect
given 'num_ranks 1025' 2 'limit of 1024 ranks' run
given 'num_ranks 1;rank 0 {copy 4294967296b from x to y}' 2 'limit of 4 GiB' run
given 'num_ranks 1;rank 0 {calc 100000000000}' 124 'time limit of 1 s' run -t 1

# The interpreter has no clock, so it adds first.  Any run in which the sum comes last differs.
given 'num_ranks 3;rank 0 {recv 64b from 1 buf x;recv 64b from 2 buf x}
rank 1 {c: calc 100000000;s: send 64b to 0 buf x op sum uint8;s requires c}
rank 2 {c: calc 1;s: send 64b to 0 buf x op bxor uint8;s requires c}' \
	1 'wrong data: x\+[0-9]+ is 0x' run

gather='num_ranks 3;rank 0 {recv 9b from -1;recv 9b from -1};rank 1 {send 9b to 0};rank 2 {send 9b to 0}'
given "$gather" 0 'note: this is one of 2 receives' check
given "$gather" 0 "$time" run -i 3
expect 0 "$time" $goal run -p sockets "$samples/version1.goal"
expect 0 "$time" sh -c "$goal gen allreduce -n 5 -s 400000 -a ring --in-place | $goal run -i 2 -"

expect 2 'plain.goal:5: rank 0: l2: detect needs buffers' $goal detect "$samples/plain.goal"
expect 0 '^alltoallv ' sh -c "$goal gen alltoallv -n 4 | $goal detect -"
expect 0 '^gatherv root=2 ' sh -c "$goal gen gatherv -n 4 -r 2 | $goal detect -"
expect 0 '^ok: ranks=2 operations=8$' sh -c "$goal gen neighbor -n 2 | $goal check -"
expect 0 'op max int32$' $goal gen reduce -n 2 --op max --type int32
expect 0 '^l1: send 8b to 1 tag [0-9]+$' $goal gen bcast -n 2 --plain
expect 0 '^allreduce: .*ring' $goal gen --list
expect 2 'limit of 16777216 operations' $goal gen alltoall -n 3000 -a direct
expect 2 "unknown algorithm 'ring'" $goal gen bcast -n 2 -a ring
expect 2 "unknown collective 'cast'" $goal gen cast -n 2
expect 2 'not a whole number of elements' $goal gen scan -n 2 -s 6 --type float
expect 2 'cannot write the output' sh -c "$goal gen bcast -n 2 >/dev/full"
expect 2 'cannot open .*: No such file' $goal check "$scratch/none"
expect 2 ':1: Is a directory' $goal check "$scratch"
expect 2 '^/dev/zero:1: this is not ASCII or UTF-8' $goal check /dev/zero
expect 2 'check has no option --latency' $goal check -L 1 -
expect 2 'gap must be a number' $goal simulate -g nan -
expect 2 "unknown command 'chek'" $goal chek -
# Four hosts of 2 x 2 caches.  Only the leaders' messages take the network's time.
nested="$goal gen bcast -n 32 -a two_level --per-host 8 --per-node 4 --per-cache 2"
expect 0 '^bcast root=0 ' sh -c "$nested | $goal detect -"
expect 0 '^1000$' sh -c "$nested | $goal simulate -L 1000 -o 0 -g 0 -G 0 --per-host 8 --local 0,0,0,0,0,0 -"
for collective in gatherv scatterv alltoallv; do
	expect 0 "^$collective " sh -c "$goal gen $collective -n 6 -s 64 --per-host 2 -a two_level | $goal detect -"
done
expect 0 '^with the slower network: 4 us, 4.000 times that$' sh -c \
	"$nested | $goal simulate --slower 4 -L 1000 -o 0 -g 0 -G 0 --per-host 8 --local 0,0,0,0,0,0 -"
expect 0 '^recorded, .*: 9 us$' $goal simulate "$samples/version2.goal"
expect 2 'is a recording' $goal optimize "$samples/version2.goal"
expect 0 "$time" sh -c "$goal plain $samples/version2.goal | $goal run -i 1 -"
expect 0 'Shown from 10000 ns' $goal draw --svg --from 10us --until 0.02ms "$scratch/linear"
# Eight sends of 1500 ns reach into that, and as many receives.
printed 16 '<title>'
expect 2 "until must be a time .*, not '1h'" $goal draw --svg --until 1h -
expect 2 '^/dev/zero:1: ' env FI_SCHED_COLL_TUNING=/dev/zero $goal gen bcast -n 2
expect 2 'local takes six numbers' $goal simulate --per-host 2 --local 1,2,3 -
expect 2 'only with --svg' $goal draw --per-host 2 -
expect 2 'need --per-host' $goal gen bcast -n 4 --per-cache 2
expect 0 '^Usage' $goal --help

# The MPI libraries do not free all that they allocate.
export ASAN_OPTIONS="$ASAN_OPTIONS:detect_leaks=0"
under_mpirun() {
	case ${SANITIZE_CFLAGS:-} in
	*thread*) skip "$mpi" 'ThreadSanitizer cannot see how its threads synchronise' ;;
	*) expect 0 'right on 3 ranks' "$mpiexec" -n 3 $goal run -i 1 "$samples/version1.goal" ;;
	esac
}
for_each_mpi under_mpirun openmpi mpich

summary
