# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with fi_sched_mpi_bench
# How each contestant is built and started.  Its job stays up, asleep, between its turns.

PATIENCE=120 # seconds for a job to answer
HOSTS=4

declare -A home=([openmpi4]=openmpi4 [core]=openmpi4 [libfabric]=openmpi4 [sched]=openmpi4
	[openmpi5]=openmpi5 [ucc]=openmpi5 [mpich5]=mpich5)
declare -A pid to from
contestants=() running=() available=''

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_btl_tcp_if_include=lo UCX_NET_DEVICES=lo

# enter_network ARGUMENT...: starts the script again where loopback is the only interface.  Open
# MPI 5 will not keep to loopback otherwise, and the interface's counters are then ours alone.
enter_network() {
	[ -n "${FI_SCHED_MPI_BENCH_INSIDE:-}" ] ||
		FI_SCHED_MPI_BENCH_INSIDE=1 exec unshare --map-root-user --net "$0" "$@"
	PATH=$PATH:/usr/sbin ip link set lo up
}

# tool CONTESTANT NAME: the path of its mpicc or mpiexec.  Debian adds a suffix.
tool() {
	local path=${prefix[${home[$1]}]}/bin/$2 suffix=${home[$1]%[0-9]}

	if [ -x "$path.$suffix" ]; then echo "$path.$suffix"; else echo "$path"; fi
}

# Appends to "launch".
openmpi_options() {
	if [ "$ranks" -eq 2 ]; then
		launch+=(--bind-to core)
	else
		launch+=(--oversubscribe --bind-to none --mca mpi_yield_when_idle 1)
	fi

	case $1:$link in
	*:default) ;;
	ucc:*)
		launch+=(--mca coll_ucc_enable 1 --mca coll_ucc_priority 100 --mca pml ucx
			--mca pml_ucx_tls any --mca pml_ucx_devices any --mca btl self)
		;;
	openmpi5:hosts) launch+=(--mca pml ob1 --mca btl 'self,sm,tcp') ;;
	*:hosts) launch+=(--mca pml ob1 --mca btl 'self,vader,tcp') ;;
	*:tcp) launch+=(--mca pml ob1 --mca btl 'self,tcp') ;;
	openmpi5:shm) launch+=(--mca pml ob1 --mca btl 'self,sm') ;;
	*:shm) launch+=(--mca pml ob1 --mca btl 'self,vader') ;;
	esac
}

# Appends to "launch" and "settings".
mpich_options() {
	# Its default, UCX, is several times slower on TCP, and no faster on one host.
	settings+=(MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp)
	if [ "$ranks" -eq 2 ]; then
		launch+=(-bind-to core)
	else
		settings+=(MPIR_CVAR_CH4_PROGRESS_THROTTLE=1
			MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=1)
	fi
	[ "$link" != tcp ] || settings+=(MPIR_CVAR_NOLOCAL=1)
}

# run_job CONTESTANT FIFO: becomes the job.
run_job() {
	local launch=("$(tool "$1" mpiexec)" -n "$ranks") program=("$scratch/${home[$1]}")
	local settings=(UCX_TLS='sm,self') shm=1

	[ "$link" != tcp ] || settings=(UCX_TLS='tcp,self') shm=0
	if [ "$link" = hosts ]; then
		local mpi=${home[$1]%[0-9]}

		launch=("$here/../launch/test/on_hosts.sh" "$HOSTS" $((ranks / HOSTS)) "$mpi" "${launch[0]}")
		settings=(OWN_IPC=1 UCX_TLS='sm,tcp,self' UCX_NET_DEVICES=wire)
	fi
	if [ "$1" = mpich5 ]; then mpich_options; else openmpi_options "$1"; fi
	((ranks == 2 || ranks != crowd)) || launch+=(taskset --cpu-list "$cpus")

	case $1 in
	sched)
		settings+=(FI_OFI_SCHED_SHM="$shm" FI_SCHED_MPI_STRICT=1)
		program=("$wrapper" "$scratch/sched")
		;;
	core | libfabric) program=("$scratch/$1") ;&
	*) unset FI_PROVIDER_PATH ;;
	esac
	# A launcher passes little of its environment on to other hosts.
	[ "$link" != hosts ] ||
		launch+=(env "${settings[@]}" ${FI_PROVIDER_PATH:+"FI_PROVIDER_PATH=$FI_PROVIDER_PATH"})
	# Launchers that start together race to make the same folder.
	mkdir -p "$scratch/$1.tmp"
	exec env TMPDIR="$scratch/$1.tmp" "${settings[@]}" "${launch[@]}" "${program[@]}" "$2" </dev/null
}

# start_jobs CONTESTANT...: returns when all are asleep.
start_jobs() {
	local name fd

	running=("$@")
	for name; do
		[ -p "$scratch/$name.fifo" ] || mkfifo "$scratch/$name.fifo"
		exec {fd}< <(run_job "$name" "$scratch/$name.fifo")
		from[$name]=$fd pid[$name]=$!
	done
	# Only now, or a job would hold another's FIFO open, and that one would never end.
	for name; do
		exec {fd}<>"$scratch/$name.fifo"
		to[$name]=$fd
	done
	for name; do
		ask "$name" barrier 0 untouched 0
	done
	[ "$ranks" -ne 2 ] || check_link
	[ "$link" != hosts ] || check_hosts
}

# ask CONTESTANT CASE BYTES BUFFERS MILLISECONDS: sets "answer" to its names and values.
ask() {
	local i line records=''

	printf -v line '%-63s\n' "${*:2}"
	for ((i = 0; i < ranks; i++)); do records+=$line; done
	printf %s "$records" >&"${to[$1]}"

	while read -r -t $PATIENCE -u "${from[$1]}" line; do
		if [[ $line == 'result '* ]]; then
			read -r -a answer <<<"${line#result }"
			return
		fi
		echo "$line" >&2
	done
	say "$1 failed or hung in '${*:2}', with $ranks ranks on link $link"
	exit 1
}

stop_jobs() {
	local name fd

	for name in "${running[@]}"; do
		fd=${to[$name]}
		exec {fd}>&-
	done
	for name in "${running[@]}"; do
		fd=${from[$name]}
		if ! timeout $PATIENCE cat <&"$fd" >&2 || ! wait "${pid[$name]}"; then
			say "$name failed or hung as it ended, with $ranks ranks on link $link"
			exit 1
		fi
		exec {fd}<&-
		unset "pid[$name]"
	done
}

kill_jobs() {
	kill "${pid[@]}" 2>/dev/null || true
}

loopback_bytes() {
	awk '$1 == "lo:" { print $2 }' /proc/net/dev
}

# A setting that a library ignores would pass one link off as the other.
check_link() {
	local name before used bytes=$((1 << 20))

	for name in "${running[@]}"; do
		before=$(loopback_bytes)
		ask "$name" allreduce $bytes untouched 0
		used=shm
		(($(loopback_bytes) - before < bytes)) || used=tcp
		if [ $used != "$link" ]; then
			say "$name uses $used, not $link"
			exit 1
		fi
	done
}

# Nor may a library find that the hosts are one.  The last value is the bytes between them.
check_hosts() {
	local name bytes=65536

	for name in "${running[@]}"; do
		ask "$name" bcast $bytes untouched 0
		if [ "${answer[-2]}" != bytes ] || ((${answer[-1]%.*} < (HOSTS - 1) * bytes)); then
			say "$name does not keep to the network between the hosts"
			exit 1
		fi
	done
}

# Open MPI says nothing if it lacks UCC, or cannot start it.
uses_ucc() {
	local link=shm ranks=2 crowd=0

	(
		trap kill_jobs EXIT
		UCC_COLL_TRACE=info start_jobs ucc
		stop_jobs
	) >"$scratch/trace" 2>&1 && grep -q 'coll_init: Allreduce' "$scratch/trace"
}

# build CONTESTANT PROGRAM [ARGUMENT]...
build() {
	[ -e "$scratch/$2" ] ||
		OMPI_CC=${CC:-cc} MPICH_CC=${CC:-cc} "$(tool "$1" mpicc)" -O3 -D_GNU_SOURCE \
			-o "$scratch/$2" "$here"/{main,measure,operations,applications,buffers,ring}.c \
			-Wl,-rpath,"${prefix[${home[$1]}]}/lib" "${@:3}"
}

# build_with_libfabric CONTESTANT SOURCE...
build_with_libfabric() {
	local sources=("${@:2}" endpoint.c)

	# shellcheck disable=SC2046 # one word for each flag
	build "$1" "$1" "${sources[@]/#/$here/}" -I"$here/../../../include" \
		$(pkg-config --cflags --libs libfabric) \
		${fisched:+-Wl,--no-as-needed "$fisched" -Wl,-rpath,"${fisched%/*}"}
}

# The libfisched that belongs to fi_sched_exec, in an installation or in a build tree.
find_libfisched() {
	local preload library

	preload=$(env -u LD_PRELOAD "$wrapper" printenv LD_PRELOAD) || return 0
	for library in "${preload%/*}"/{.,../../.libs}/libfisched.so.1; do
		if [ -e "$library" ]; then
			readlink -f "$library"
			return
		fi
	done
}

# Sets "contestants" and "available", and prints a comment with the version of each.
prepare_contestants() {
	local name
	local -A note=([ucc]=', with UCC' [sched]=', under fi_sched_exec')

	for name in ${peers//,/ }; do
		if has "$available" "$name"; then
			continue
		elif [ -z "${prefix[${home[$name]}]}" ] || [ ! -x "$(tool "$name" mpicc)" ]; then
			echo "# $name: skipped, since --${home[$name]} names no prefix with an mpicc"
			continue
		elif [ "$name" = sched ] && ! command -v "$wrapper" >/dev/null; then
			echo "# sched: skipped, since $wrapper was not found"
			continue
		fi

		build "$name" "${home[$name]}"
		[ "$name" != sched ] || fisched=$(find_libfisched) build_with_libfabric sched sched.c halo.c
		if [ "$name" = ucc ] && ! uses_ucc; then
			echo "# ucc: skipped, since the Open MPI in ${prefix[openmpi5]} does not use it"
			continue
		fi
		contestants+=("$name")
		available+=,$name
		echo "# $name: $("$scratch/${home[$name]}" --version)${note[$name]:-}"
	done
	if [ ${#contestants[@]} -eq 0 ]; then
		grep skipped "$raw" >&2
		refuse "there is nothing to measure"
	fi

	if has "$cases" init && has "$available" sched; then
		build_with_libfabric libfabric bare_libfabric.c
		available+=,libfabric
	fi
	if has "$cases" memory && has "$available" sched; then
		build_with_libfabric core bare_core.c
		available+=,core
	fi
}
