#!/bin/sh
# fi_sched_exec and the library that it preloads: what they change, what they keep, and their errors.
set -u

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=jobs.sh
. "$here/jobs.sh"

libs=$PWD/util/mpi/.libs
preload=$libs/libfisched-preload.so

own_errors() {
	mkdir "$scratch/a b"
	: >"$scratch/a b/libmpi.so.12"
	expect 0 '^Usage' "$wrapper" --help
	expect 125 '^Usage' "$wrapper"
	expect 125 'unrecognized option' "$wrapper" --bogus true
	expect 125 "not 'lam'" "$wrapper" --mpi=lam true
	expect 125 'missing/libmpi.so.12: No such file' "$wrapper" -m missing/libmpi.so.12 true
	expect 125 'ABI of neither' "$wrapper" -m "$wrapper" true
	expect 125 'cannot hold a space' "$wrapper" -m "$scratch/a b/libmpi.so.12" true
	expect 126 'Permission denied' "$wrapper" "$here/Makefile.include"
	expect 127 'no-such-program: No such file' "$wrapper" no-such-program
}

without_mpi() {
	expect 0 "^libm.so.6:$preload\$" env LD_PRELOAD=libm.so.6 "$wrapper" printenv LD_PRELOAD
	expect 0 '^/my own:[^:]*/prov/sched/.libs$' env 'FI_PROVIDER_PATH=/my own' \
		"$wrapper" "$wrapper" printenv FI_PROVIDER_PATH
	if [ -n "${SANITIZE_CFLAGS:-}" ]; then
		skip fi_info 'it cannot load a provider that is built with a sanitizer'
	else
		expect 0 'provider: .*;ofi_sched' env -u FI_PROVIDER_PATH "$wrapper" fi_info -p ofi_sched
	fi
	# shellcheck disable=SC2016 # the inner shell expands these
	expect 7 '^--help,a b,$' "$wrapper" sh -c 'echo "$1,$2,$3"; exit 7' - --help 'a b' ''
	expect 0 "$preload" env PMI_RANK=0 OMPI_COMM_WORLD_RANK=0 "$wrapper" cat /proc/self/maps
	printed 0 '/lib(fabric|mpi[a-z_]*|fisched-(openmpi|mpi[a-z-]*))[.]so'
}

# A program that has no loader needs only the text to count as one with MPI inside.
static_program() {
	echo 'int puts(const char *); int main(void) { return puts("MPII_Init_thread") < 0; }' |
		cc -static -o "$scratch/static" -xc -
	expect 125 'STRICT fails the job, .*static is linked statically' \
		env PATH="$scratch:$PATH" "$wrapper" static
	expect 0 'warning: .*linked statically' env FI_SCHED_MPI_STRICT=0 "$wrapper" "$scratch/static"
}

# As serial builds of LAMMPS and MUMPS have.
stubs_for_mpi() {
	echo 'int MPI_Init(void) { return 0; } int MPI_Barrier(int comm) { return comm + 1; }
		int MPI_Finalize(void) { return 7; }' |
		cc -shared -fPIC -o "$scratch/libstubs.so" -xc -
	echo 'int MPI_Init(void), MPI_Barrier(int), printf(const char *, ...);
		int main(void) { MPI_Init(); return printf("%d", MPI_Barrier(41)) < 0; }' |
		cc -o "$scratch/serial" -xc - -xnone "$scratch/libstubs.so"
	expect 0 '^42$' "$wrapper" "$scratch/serial"
}

# A program loads a real MPI, and then a plug-in that has those stubs.
stubs_beside_mpi() {
	library=$(ldd "$program" | awk '$1 ~ /^libmpi/ { print $3 }')
	echo 'int MPI_Init(void), MPI_Finalize(void);
		int run(void) { return MPI_Init() + MPI_Finalize(); }' |
		cc -shared -fPIC -o "$scratch/plugin.so" -xc - -xnone "$scratch/libstubs.so"
	echo 'int MPI_Init(void *, void *), MPI_Finalize(void);
		int start(void) { return MPI_Init(0, 0); } int stop(void) { return MPI_Finalize(); }' |
		cc -shared -fPIC -o "$scratch/real.so" -xc - -xnone "$library" -Wl,-rpath,"${library%/*}"
	echo '#include <dlfcn.h>
		#define CALL(file, name) ((int (*)(void))dlsym(dlopen(file, RTLD_NOW), name))()
		int main(int argc, char **argv) { return CALL(argv[2], "run") != 7 ||
			CALL(argv[1], "start") || CALL(argv[2], "run") != 7 || CALL(argv[1], "stop"); }' |
		cc -o "$scratch/both" -xc -
	job 0 "$(report 0 0 0)" 1 "$wrapper" "$scratch/both" "$scratch/real.so" "$scratch/plugin.so"
}

sanitized_program() {
	echo 'int puts(const char *); int main(void) { return puts("it runs") < 0; }' |
		cc -fsanitize=address -o "$scratch/sanitized" -xc -
	expect 0 '^it runs$' env ASAN_OPTIONS=detect_leaks=0 "$wrapper" "$scratch/sanitized"
}

exported() {
	nm -D --defined-only "$1" | awk '$3 ~ /^P?MPI/ { print $3 }' | sort
}

with_mpi() {
	ran=$(report 15 2 0)
	output=$(exported "$libs/libfisched-$mpi.so" | grep -Fxv "$(exported "$preload")")
	exported "$libs/libfisched-$mpi.so" | grep -q ^MPI_Init || output='no names could be read'
	holds "the preloaded library has every name of the layer for $mpi" [ -z "$output" ]
	job 0 "$ran" 1 "PATH=${program%/*}:$PATH" "$wrapper" "${program##*/}" counted
	for guess in openmpi mpich; do
		job 0 "$ran" 1 "$wrapper" -m $guess "$program" counted
	done
	# Open MPI makes itself global as it starts, and so takes the stubs' calls in any case.
	[ -n "${SANITIZE_CFLAGS:-}" ] || [ "$mpi" != mpich ] || stubs_beside_mpi
	cc -o "$scratch/linked" -xc - -xnone -Wl,--no-as-needed,--allow-shlib-undefined \
		"$libs/libfisched-$mpi.so" <<END
int main(void) { return 0; }
END
	expect 0 "libfisched-$mpi.so.0 => $libs/" "$wrapper" ldd "$scratch/linked"
	# As from a modulefile, and in a container that has the installation in another place.
	rm -rf "${scratch:?}/lib" && cp -RL "$libs" "$scratch/lib"
	job 0 "$ran" 1 -u FI_PROVIDER_PATH LD_PRELOAD="$scratch/lib/${preload##*/}" "$program" counted
	rm "$scratch/lib/libfisched-$mpi".so*
	job 0 "warning: .*build for $mpi is missing" 1 FI_SCHED_MPI_STRICT=0 \
		LD_PRELOAD="$scratch/lib/${preload##*/}" "$program" counted
	printed 1 '^PASS'
}

if [ -x "$wrapper" ]; then
	own_errors
	without_mpi
	static_program
	stubs_for_mpi
	sanitized_program
fi
for_each_layer with_mpi
summary
