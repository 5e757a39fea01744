# Reads "round link ranks case bytes buffers contestant value", and prints the tables.
# The ratios for the chart go to the file that POINTS names.

function sort(list, count,    i, j, moved) {
	for (i = 2; i <= count; i++) {
		moved = list[i]
		for (j = i; j > 1 && list[j - 1] > moved; j--)
			list[j] = list[j - 1]
		list[j] = moved
	}
}

# The median of a list.  Sets low and high.  Gives "" if the list is empty.
function middle(list, count) {
	if (!count)
		return ""
	sort(list, count)
	low = list[1]
	high = list[count]
	return (list[int((count + 1) / 2)] + list[int(count / 2) + 1]) / 2
}

# The middle over the rounds of a contestant's value ("="), or of another's value over it ("/")
# or less it ("-") in the same round.  That other is the layer, unless it is named.
function median(row, name, how, other,    round, list, count, theirs, ours) {
	if (other == "")
		other = "sched"
	for (round = 1; round <= rounds; round++) {
		if (!((row, name, round) in value) || (how != "=" && !((row, other, round) in value)))
			continue
		theirs = value[row, name, round]
		ours = how == "=" ? 0 : value[row, other, round]
		list[++count] = how == "=" ? theirs : how == "/" ? ours / theirs : ours - theirs
	}
	return middle(list, count)
}

# The peer against which the layer does worst.  The least of each round would pick out noise.
function fastest_peer(row,    i, ratio, worst, peer) {
	for (i = 1; i < contestants; i++) {
		ratio = median(row, contestant[i], "/")
		if (ratio != "" && ratio > worst) {
			worst = ratio
			peer = contestant[i]
		}
	}
	return peer
}

function ratio_target(link, ranks, name, bytes,    shm) {
	shm = link == "shm"
	if (link != "shm" && link != "tcp")
		return link == "hosts" ? 1.05 : ""
	if (ranks > 2)
		return shm && name == "allreduce" && (bytes == 8 || bytes == MIB) ? 0.8 : 1
	if (name ~ /^(barrier|bcast|allgather|alltoall|gather|scatter|pattern|halo_copy)$/)
		return shm ? 1 : 1.07
	if (name == "vector")
		return !shm ? 1.07 : bytes == 4 * MIB ? 0.7 : 1
	if (name == "alltoallv")
		return shm ? 0.9 : 1.07
	if (name == "maxloc" && bytes == 16 && shm)
		return 0.9
	if (name ~ /user_op$/ && bytes == MIB)
		return 0.9
	if (name == "split")
		return 1.1
	if (name ~ /^(reduce_scatter|reduce|scan|maxloc|i?user_op|resizing|beside)$/)
		return 1
	if (name == "nap")
		return 0.1
	if (name == "halo" && bytes == MIB)
		return 0.1
	if (name == "pieces" && bytes <= 64)
		return 0.2
	if (name == "sleep" && bytes == MIB)
		return 0.1
	if (name == "allreduce" && bytes == 8)
		return shm ? 0.9 : 1
	if (name ~ /^(iallreduce|persistent)$/ && bytes == 8)
		return shm ? 0.8 : 1
	if (name == "allreduce" && bytes == 65536)
		return shm ? 0.6 : 0.9
	if (name ~ /^i?allreduce$/ && (bytes == MIB || bytes == 16 * MIB))
		return shm ? 0.7 : 0.9
	return ""
}

function figure(x,    size) {
	size = x < 0 ? -x : x
	return x == "" ? "-" : sprintf(size < 1 ? "%.3f" : size < 10 ? "%.2f" : size < 100 ? "%.1f" : "%.0f", x)
}

function size_text(bytes) {
	return !bytes ? "-" : bytes % MIB == 0 ? bytes / MIB "M" : bytes % 1024 == 0 ? bytes / 1024 "K" : bytes
}

function verdict(result, target) {
	if (result == "" || target == "")
		return ""
	targets++
	met += result <= target
	return sprintf(" %6s %s", sprintf("%.3g", target), result <= target ? "met" : "MISSED")
}

function print_case(row, part,    i, peer, ratio) {
	if (part[1] part[2] != table) {
		table = part[1] part[2]
		printf "\n%s, %d ranks: %s\n%-14s %5s %-9s", title[part[1]], part[2], part[1] in measure ? measure[part[1]] : "microseconds", "case", "bytes", "buffers"
		for (i = 1; i <= contestants; i++)
			printf " %8s", contestant[i]
		printf " %6s %-11s %-8s %6s\n", "ratio", "range", "to", "target"
	}
	printf "%-14s %5s %-9s", part[3], size_text(part[4]), part[5]
	for (i = 1; i <= contestants; i++)
		printf " %8s", figure(median(row, contestant[i], "="))

	peer = fastest_peer(row)
	if (peer != "") {
		ratio = median(row, peer, "/")
		printf " %6.3f %-11s %-8s", ratio, sprintf("%.2f-%.2f", low, high), peer
		printf "%s", verdict(ratio, ratio_target(part[1], part[2], part[3], part[4]))
		if (part[1] == "hosts") {
			host_logs += log(ratio)
			host_rows++
		}
		if (part[2] == 2 && part[3] !~ /^(sleep|nap|compute)/)
			plot(part, ratio)
	}
	printf "\n"
}

# The time of a zero-copy halo at the largest size, over that at the smallest in the same round.
function print_growth(    n, part, least, most, small, large, round, list, count, ratio) {
	for (n = 1; n <= rows; n++) {
		split(order[n], part)
		if (part[3] != "halo" || part[5] != "untouched" || median(order[n], "sched", "=") == "")
			continue
		if (small == "" || part[4] + 0 < least) {
			least = part[4] + 0
			small = order[n]
		}
		if (part[4] + 0 > most) {
			most = part[4] + 0
			large = order[n]
		}
	}
	for (round = 1; round <= rounds; round++)
		if ((small, "sched", round) in value && (large, "sched", round) in value)
			list[++count] = value[large, "sched", round] / value[small, "sched", round]
	if (small == large || !count)
		return
	ratio = middle(list, count)
	printf "\nZero-copy halo, time at %s over time at %s: %.3f%s\n", size_text(most), size_text(least), ratio, verdict(ratio, 1.1)
}

# Each case has a group of bars, one for each size.  Long names over one bar need more room.
function plot(part, ratio,    group, bar) {
	group = part[3]
	bar = group " " part[4]
	if (!(bar in place)) {
		if (!(group in first))
			first[group] = bars += group ~ /^(alternating|moving)$/ ? 3.3 : 1.5
		else
			bars++
		last[group] = place[bar] = bars
	}
	print part[1], part[5], place[bar], ratio, size_text(part[4]) > ENVIRON["POINTS"]
}

# What a contestant adds to its baseline.
function print_added(label, row, part, base, name, target,    scale, unit, added) {
	scale = part[3] ~ /^init/ ? 1000 : 1
	unit = part[3] ~ /^init/ ? "ms" : part[3] == "memory" ? "MiB" : "us"
	if (median(row, base, "-", name) == "")
		return
	if (!costs++)
		printf "\nCosts of the layer\n%-9s %-8s %5s %9s %9s %9s %4s %6s\n", "case", "link", "ranks", "without", "with", "added", "", "target"
	printf "%-9s %-8s %5d %9s %9s", label, part[1], part[2], figure(median(row, base, "=") / scale), figure(median(row, name, "=") / scale)

	added = median(row, base, "-", name) / scale
	if (part[3] == "loop") {
		added = 100 * (median(row, base, "/", name) - 1)
		unit = "%"
	}
	printf " %9s %-4s%s\n", figure(added), unit, verdict(added, target)
}

# What the layer adds to the MPI library that it runs on.  libfabric's own start is not the
# layer's, so it joins the baseline, unless the results were saved without it.
function print_cost(row, part,    base, target) {
	base = part[3] == "memory" ? "core" : "openmpi4"
	if (median(row, "libfabric", "=") != "") {
		if (part[3] == "init")
			print_added("libfabric", row, part, base, "libfabric", "")
		base = "libfabric"
	}
	target = limit[part[3]]
	if (part[3] == "dup")
		target = median(part[1] " 2 allreduce 8 untouched", base, "=")
	print_added(part[3], row, part, base, "sched", target)
}

BEGIN {
	MIB = 1048576
	COST = "^(dup|loop|init|memory)"
	contestants = split("openmpi4 openmpi5 ucc mpich5 sched", contestant)
	title["shm"] = "One host"
	title["tcp"] = "TCP loopback"
	title["hosts"] = title["messages"] = title["bytes"] = "Four hosts"
	measure["messages"] = "messages between them, for each call"
	measure["bytes"] = "KiB between them, for each call"
	limit["loop"] = 1
	limit["init"] = 150
	limit["memory"] = 16
}

{ sub(/\r$/, ""); sub(/^\357\273\277/, "") }
/^# round / || !NF { next }
/^#/ { gsub(/[ \t]+/, " "); print; next }

NF != 8 || $1 !~ /^[1-9][0-9]?[0-9]?[0-9]?$/ || $8 !~ /^[0-9.]+$/ || $8 <= 0 {
	printf "line %d is not a result: %s\n", NR, $0 > "/dev/stderr"
	broken = 1
	exit
}

{
	row = $2 " " $3 " " $4 " " $5 " " $6
	if (!(row in known))
		known[order[++rows] = row]
	# The first stands, if a case was also taken as a yardstick.
	if (!((row, $7, $1) in value))
		value[row, $7, $1] = $8 / ($2 == "bytes" ? 1024 : 1)
	if ($1 > rounds)
		rounds = $1 + 0
}

END {
	if (broken)
		exit 2
	if (!rows) {
		print "there are no results: none of these cases runs on these links and contestants" > "/dev/stderr"
		exit 2
	}
	for (pass = 1; pass <= 4; pass++) {
		for (n = 1; n <= rows; n++) {
			split(order[n], part)
			if (pass != (part[1] == "messages" ? 2 : part[1] == "bytes" ? 3 : part[3] ~ COST ? 4 : 1))
				continue
			if (pass < 4)
				print_case(order[n], part)
			else
				print_cost(order[n], part)
		}
	}
	if (host_rows)
		printf "\nFour hosts, geometric mean of the ratios: %.3f%s\n", exp(host_logs / host_rows), verdict(exp(host_logs / host_rows), 0.8)
	print_growth()
	for (group in first)
		print "label", group, (first[group] + last[group]) / 2 > ENVIRON["POINTS"]
	printf "\n%d of %d targets met; medians of %d rounds\n", met, targets, rounds
}
