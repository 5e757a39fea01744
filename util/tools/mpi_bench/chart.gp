# Draws the file "points" of report.awk: "link buffers x ratio size", and "label case x".
only(link, buffers) = strcol(1) eq link && strcol(2) eq buffers ? column(4) : NaN

stats 'points' using 3 nooutput
set terminal svg size (STATS_max > 64 ? 20 * STATS_max : 1280), 600 font 'sans-serif,12' \
	background 'white' noenhanced
set xrange [STATS_min - 1.2:STATS_max + 1.2]
stats [*:*] 'points' using 4 nooutput
top = STATS_max > 1.2 ? STATS_max * 1.15 : 1.4
set yrange [0:top]

set border 3 linecolor '#888888'
set tics nomirror textcolor 'black'
set xtics scale 0 font ',8'
set grid ytics linetype 1 linecolor '#e8e8e8'
set style fill solid noborder
set boxwidth 0.8
set bmargin 3
set ylabel 'time / fastest peer'
set key at graph 1, 1.02 right bottom horizontal samplen 1

set multiplot layout 2, 1
do for [link in 'shm tcp'] {
	set title ' '
	set label 1 (link eq 'shm' ? 'One host' : 'TCP loopback') . ', 2 ranks: lower is better' \
		at graph 0, 1.07 font ',14'
	plot 'points' using 3:(only(link, 'untouched')):xtic(strcol(1) eq 'label' ? NaN : strcol(5)) \
			with boxes linecolor '#3b75af' title 'buffers untouched', \
		'' using 3:(only(link, 'rewritten')) \
			with points pointtype 7 pointsize 0.6 linecolor '#e8821e' title 'rewritten', \
		1 linecolor 'black' dashtype 2 title 'fastest peer', \
		'' using 3:(strcol(1) eq 'label' ? 0 : NaN):2 with labels offset 0, -2 font ',11' notitle
}
unset multiplot
