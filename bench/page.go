package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// publish writes the table of a results file into a page, and saves its chart next to the results file.
func publish(resultsFile, page string) error {
	all, err := readResults(resultsFile)
	if err != nil {
		return err
	}
	if err := all.failures(); err != nil {
		return fmt.Errorf("results with failures are not published: %w", err)
	}
	before, after, err := splitPage(page, resultsFile)
	if err != nil {
		return err
	}
	text := all.markdown()
	if svg := all.chart(); svg != "" {
		chartFile := strings.TrimSuffix(resultsFile, ".json") + ".svg"
		link, err := filepath.Rel(filepath.Dir(page), chartFile)
		if err != nil {
			return err
		}
		if err := os.WriteFile(chartFile, []byte(svg), 0o666); err != nil {
			return err
		}
		text = fmt.Sprintf("![%s](%s)\n\n%s", chartTitle, filepath.ToSlash(link), text)
	}
	return os.WriteFile(page, []byte(before+text+after), 0o666)
}

// splitPage returns the text of a page before and after the table of a results file. Both parts include their marker
// comment.
func splitPage(page, resultsFile string) (before, after string, err error) {
	text, err := os.ReadFile(page)
	if err != nil {
		return "", "", err
	}
	start, end := fmt.Sprintf("<!-- from %s -->", filepath.Base(resultsFile)), fmt.Sprintf("<!-- end of %s -->", filepath.Base(resultsFile))
	before, rest, _ := strings.Cut(string(text), start)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return "", "", fmt.Errorf("%s has no place for the results: add the lines %s and %s", page, start, end)
	}
	return before + start + "\n", end + after, nil
}

type tableColumn struct {
	heading string
	cell    func(result) string
}

func (all results) columns() []tableColumn {
	columns := []tableColumn{
		{"seconds", func(r result) string { return twoPlaces(r.Seconds) }},
		{"peak MiB", result.peak},
	}
	for _, p := range all.peers() {
		columns = append(columns, tableColumn{p.title + " seconds", func(r result) string {
			if _, counts := r.speedup(p); counts {
				return twoPlaces(r.Peers[p.name].Seconds)
			}
			return string(r.Peers[p.name].Outcome)
		}}, tableColumn{"times as fast", func(r result) string {
			if times, counts := r.speedup(p); counts {
				return ratio(times)
			}
			return ""
		}})
	}
	if slices.ContainsFunc(all.Workloads, func(r result) bool { return r.Restart != nil }) {
		columns = append(columns,
			tableColumn{"restart seconds", func(r result) string { return twoPlaces(r.Restart.Seconds) }},
			tableColumn{"restart peak MiB", func(r result) string { return r.Restart.peak() }})
	}
	if slices.ContainsFunc(all.Workloads, func(r result) bool { return r.OneCore != nil }) {
		columns = append(columns,
			tableColumn{"seconds on one core", func(r result) string { return twoPlaces(r.OneCore.Seconds) }},
			tableColumn{fmt.Sprint("times as fast on ", all.Cores), func(r result) string { return twoPlaces(r.OneCore.Seconds / r.Seconds) }})
	}
	if all.MoreFiles > 0 {
		more := fmt.Sprintf("%d times the files: ", all.MoreFiles)
		columns = append(columns,
			tableColumn{more + "times as long a row", func(r result) string { return twoPlaces(r.rate() / r.MoreFiles.rate()) }},
			tableColumn{more + "peak MiB", func(r result) string { return r.MoreFiles.peak() }})
	}
	return columns
}

// markdown formats the table of workloads, the geometric means and the conditions of the measurement.
func (all results) markdown() string {
	var text strings.Builder
	columns := all.columns()
	text.WriteString("| workload |")
	for _, c := range columns {
		fmt.Fprintf(&text, " %s |", c.heading)
	}
	fmt.Fprintf(&text, "\n| --- |%s\n", strings.Repeat(" ---: |", len(columns)))
	for _, r := range all.Workloads {
		fmt.Fprintf(&text, "| `%s` |", r.Name)
		if r.Error != "" {
			text.WriteString(" failed |\n")
			continue
		}
		for _, c := range columns {
			fmt.Fprintf(&text, " %s |", c.cell(r))
		}
		text.WriteString("\n")
	}
	if len(all.peers()) > 0 {
		text.WriteString("\n| against | workloads, with equal answers | times as fast: geometric mean | least |\n| --- | ---: | ---: | ---: |\n")
	}
	for _, p := range all.peers() {
		if each, mean := all.speedups(p); len(each) > 0 {
			fmt.Fprintf(&text, "| %s %s | %d | %s | %s |\n", p.title, all.Versions[p.name], len(each), ratio(mean), ratio(each[0]))
		}
	}
	flags := strings.Join(all.settings(), " ")
	fmt.Fprintf(&text, "\nMeasured on %s, on %d cores of %s, with `%s`.\n", all.Date, all.Cores, all.Processor, flags)
	return text.String()
}

func (all results) settings() []string {
	settings := []string{fmt.Sprint("-rows ", all.Rows), fmt.Sprint("-seed ", all.Seed), fmt.Sprint("-runs ", all.Runs)}
	if slices.ContainsFunc(all.peers(), func(p peer) bool { return p.jvm }) {
		settings = append(settings, fmt.Sprint("-jvm-runs ", all.JVMRuns))
	}
	return append(settings, all.Flags...)
}

func twoPlaces(n float64) string { return strconv.FormatFloat(n, 'f', 2, 64) }

// ratio formats a speedup. Small ones get two decimal places, so that a narrow loss does not round to a tie.
func ratio(times float64) string {
	if times < 2 {
		return twoPlaces(times)
	}
	return strconv.FormatFloat(times, 'f', 1, 64)
}
