package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

const chartTitle = "How many times as fast arrowstream is"

// The chart has its own background, so it stays legible on a page whose theme differs from the system's.
const chartStyle = `<style>
svg { --back: #fff; --ink: #1f2328; --faint: #59636e; --grid: #d1d9e0; --spark: #d55e00; --flink: #8250df; --duckdb: #0072b2 }
@media (prefers-color-scheme: dark) {
  svg { --back: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --grid: #30363d; --spark: #f0883e; --flink: #bc8cff; --duckdb: #56b4e9 }
}
text { font: 13px system-ui, sans-serif; fill: var(--ink); dominant-baseline: central }
.title { font-size: 16px; font-weight: 600 }
.value { font-size: 11px }
.tick { font-size: 12px; fill: var(--faint); text-anchor: middle }
.end { text-anchor: end }
.back { fill: var(--back) }
.grid { stroke: var(--grid) }
.even { stroke: var(--ink) }
.spark { fill: var(--spark) }
.flink { fill: var(--flink) }
.duckdb { fill: var(--duckdb) }
</style>
`

// These are in pixels.
const (
	chartWidth          = 760
	plotLeft, plotRight = 120, 736
	plotTop             = 88
	barPitch, groupGap  = 14, 12
	labelRoom           = 44 // beyond the end of a bar
)

// chart returns an SVG with a bar for each speedup, or an empty string if there is none. The bars start at the line of equal
// speed, on a logarithmic scale, so a slowdown reaches as far left as the same speedup reaches right.
func (all results) chart() string {
	minRatio, maxRatio := 0.5, 2.0
	var legend, bars strings.Builder
	for i, p := range all.peers() {
		if each, mean := all.speedups(p); len(each) > 0 {
			minRatio, maxRatio = min(minRatio, each[0]), max(maxRatio, each[len(each)-1])
			label := fmt.Sprintf("%s: geometric mean %s×", p.title, ratio(mean))
			fmt.Fprintf(&legend, `<rect class="%s" x="%d" y="46" width="12" height="12"/>`, p.name, 16+245*i)
			fmt.Fprintf(&legend, `<text x="%d" y="52">%s</text>`+"\n", 34+245*i, label)
		}
	}
	if legend.Len() == 0 {
		return ""
	}
	x := func(times float64) float64 {
		return plotLeft + labelRoom + (plotRight-plotLeft-2*labelRoom)*math.Log(times/minRatio)/math.Log(maxRatio/minRatio)
	}
	y := plotTop + groupGap/2
	for _, r := range all.Workloads {
		top := y
		for _, p := range all.peers() {
			if times, counts := r.speedup(p); counts {
				drawBar(&bars, p, x(1), x(times), y, ratio(times))
				y += barPitch
			}
		}
		if y > top {
			fmt.Fprintf(&bars, `<text class="end" x="%d" y="%d">%s</text>`+"\n", plotLeft-8, (top+y)/2, html.EscapeString(r.Name))
			y += groupGap
		}
	}

	var svg strings.Builder
	const opening = `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">` + "\n"
	fmt.Fprintf(&svg, opening, chartWidth, y+32)
	fmt.Fprintf(&svg, "<title>%s</title>\n%s", chartTitle, chartStyle)
	svg.WriteString(`<rect class="back" width="100%" height="100%" rx="6"/>`)
	fmt.Fprintf(&svg, `<text class="title" x="16" y="24">%s</text>`+"\n%s", chartTitle, &legend)
	for decade := math.Floor(math.Log10(minRatio)); decade <= math.Log10(maxRatio); decade++ {
		for _, step := range []float64{1, 2, 5} {
			if tick := step * math.Pow(10, decade); tick >= minRatio && tick <= maxRatio {
				fmt.Fprintf(&svg, `<path class="grid" d="M%.1f %dV%d"/>`, x(tick), plotTop, y)
				fmt.Fprintf(&svg, `<text class="tick" x="%.1f" y="%d">%.4g×</text>`+"\n", x(tick), plotTop-10, tick)
			}
		}
	}
	fmt.Fprintf(&svg, `%s<path class="even" d="M%.1f %dV%d"/>`+"\n", &bars, x(1), plotTop, y)
	fmt.Fprintf(&svg, `<text class="tick" x="%.1f" y="%d">← slower</text>`, x(1)-36, y+14)
	fmt.Fprintf(&svg, `<text class="tick" x="%.1f" y="%d">faster →</text>`+"\n</svg>\n", x(1)+36, y+14)
	return svg.String()
}

func drawBar(svg *strings.Builder, p peer, from, to float64, top int, label string) {
	class, at := "value", to+4
	if to < from {
		class, at = "value end", to-4
	}
	left, width := min(from, to), math.Abs(to-from)
	fmt.Fprintf(svg, `<rect class="%s" x="%.1f" y="%d" width="%.1f" height="%d"/>`, p.name, left, top+1, width, barPitch-2)
	fmt.Fprintf(svg, `<text class="%s" x="%.1f" y="%d">%s×</text>`+"\n", class, at, top+barPitch/2, label)
}
