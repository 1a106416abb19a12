#!/bin/bash
# Draws speed-ups over one slice as SVG, with gnuplot. Its colours suit light and dark pages.
#
#   plot.sh <POINTS >FILE.svg      each line of POINTS is "SERIES RANKS SPEEDUP"
#
# A series' name may have spaces. Empty lines, and those that start with #, are skipped.
set -euo pipefail
export LC_ALL=C

die() {
	echo "plot.sh: $*" >&2
	exit 1
}

[ $# = 0 ] || die "usage: plot.sh <POINTS >FILE.svg"
command -v gnuplot >/dev/null || die "this needs gnuplot, which Debian has as gnuplot-nox"

# Writes a block for each series, in the order in which they came: its name, and then its points.
blocks() {
	awk '
		function refuse(why) { print "plot.sh: " why >"/dev/stderr"; failed = 1; exit 1 }
		{ sub(/^\357\273\277/, ""); sub(/\r$/, "") }
		!NF || $1 ~ /^#/ { next }
		NF < 3 || $(NF - 1) !~ /^[1-9][0-9]?[0-9]?[0-9]?$/ || $NF !~ /^([0-9]+\.?[0-9]*|\.[0-9]+)$/ {
			refuse("line " NR " is not \"SERIES RANKS SPEEDUP\": " $0)
		}
		{
			ranks = $(NF - 1); name = $1
			for (i = 2; i < NF - 1; i++) name = name " " $i
			gsub(/"/, "\047", name)
			if ((name, ranks) in speedup) refuse("line " NR " repeats " name " on " ranks " ranks")
			if (!(name in known)) names[known[name] = ++count] = name
			speedup[name, ranks] = $NF
			most = ranks + 0 > most ? ranks + 0 : most
		}
		END {
			if (failed) exit 1
			if (!count) refuse("there are no points on standard input")
			for (i = 1; i <= count; i++) {
				print "\"" names[i] "\""
				for (ranks = 1; ranks <= most; ranks++)
					if ((names[i], ranks) in speedup) print ranks, speedup[names[i], ranks]
				if (i < count) print "\n"
			}
		}'
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
blocks >points
most=$(awk '!/^"/ && $1 > most { most = $1 } END { print (most > 2 ? most : 2) }' points)
ticks=$(awk '!/^"/ && NF { print $1 }' points | sort -nu | paste -sd,)

LC_ALL=C.UTF-8 gnuplot >plot.svg <<END
set terminal svg size 640,440 dynamic noenhanced font "sans-serif,14"
set encoding utf8
ink = "#7d8590"
colours = "#2f81f7 #db6d28 #2ea043 #bf4b8a #a371f7 #1b9aaa #bf8700 #e5534b"
marks = "7 5 9 13 11 6 4 8"
do for [i = 1:8] { set linetype i linecolor rgb word(colours, i) pointtype int(word(marks, i)) }
set linetype cycle 8
set border 3 linecolor rgb ink
set tics nomirror out textcolor rgb ink
set xtics ($ticks)
set grid linecolor rgb "#a07d8590"
set xlabel "Slices of one card" textcolor rgb ink
set ylabel "Speed-up over one slice" textcolor rgb ink
set key top left Left reverse textcolor rgb ink
set xrange [0:$most * 1.04]
set yrange [0:*]
plot sample [x = 0:$most] x title "ideal" linecolor rgb ink dashtype 2 linewidth 1.5, \\
	for [i = 1:$(grep -c '^"' points)] "points" index (i - 1) using 1:2 with linespoints \\
	linetype i linewidth 2 pointsize 0.8 title columnhead(1)
END
cat plot.svg
