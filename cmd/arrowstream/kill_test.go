//go:build unix

package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	killCount = flag.Int("kills", 15, "how often the kill tests kill each pipeline")
	killSeed  = flag.Uint64("kill-seed", 1, "the seed of their input and of the times of the kills")
)

const salesTables = `
SET spark.sql.streaming.minBatchesToRetain = 3;
CREATE TABLE sales (id INT, ts TIMESTAMP, shop STRING, amount DOUBLE) USING csv OPTIONS (path 'in', maxFilesPerTrigger 1);
CREATE TABLE result USING parquet OPTIONS (path '${out}');
CREATE TEMPORARY VIEW marked AS SELECT * FROM STREAM(sales) WATERMARK ts DELAY OF INTERVAL 3 MINUTES;
INSERT INTO result `

// A pipeline is a query over sales, and a model of its answer for sales in order of time.
type pipeline struct {
	query string
	model func(sales []sale, watermark int64) answer
}

var killedPipelines = map[string]pipeline{
	"aggregate": {`SELECT CAST(window.start AS BIGINT) AS start, substr(shop, 1, 8) AS key, count(*) AS n, sum(amount) AS total
		FROM marked GROUP BY window(ts, '1 minute'), shop`, salesByMinute},
	"session": {`SELECT CAST(session_window.start AS BIGINT) AS start, substr(shop, 1, 8) AS key, count(*) AS n, sum(amount) AS total
		FROM marked GROUP BY session_window(ts, '30500 milliseconds'), shop`, salesBySession},
	"join": {`SELECT CAST(l.id AS BIGINT) AS start, CAST(r.id AS STRING) AS key, 1L AS n, l.amount + r.amount AS total
		FROM marked l JOIN marked r ON l.shop = r.shop AND r.ts BETWEEN l.ts AND l.ts + INTERVAL 1 MINUTE`, pairsOfSales},
}

type sale struct {
	id, ts int64
	shop   string
	amount float64
}

// sales returns a CSV file for each minute, with rows up to three minutes out of order, and the pipeline's answer for them.
func (p pipeline) sales(seed uint64, minutes int) (files []string, want answer) {
	const origin, delay = 1_704_067_200, 180
	// Names this long make each batch's state too large for its commit record.
	shops, noise := make([]string, 400), rand.NewChaCha8([32]byte{})
	for i := range shops {
		name, _ := io.ReadAll(io.LimitReader(noise, 256))
		shops[i] = fmt.Sprintf("%x", name)
	}
	var all []sale
	random := rand.New(rand.NewPCG(seed, 1))
	for minute := range int64(minutes) {
		var file strings.Builder
		write := func(s sale) {
			fmt.Fprintf(&file, "%d,%s,%s,%v\n", s.id, time.Unix(s.ts, 0).UTC().Format(time.DateTime), s.shop, s.amount)
		}
		for range 300 {
			all = append(all, sale{
				id:     int64(len(all)),
				ts:     origin + minute*60 + random.Int64N(delay),
				shop:   shops[random.IntN(len(shops))],
				amount: float64(random.IntN(1000)),
			})
			write(all[len(all)-1])
		}
		if minute >= 10 {
			write(sale{-1, origin, "late", 1}) // a restart that forgot the watermark would let this in
		}
		files = append(files, file.String())
	}
	slices.SortFunc(all, func(x, y sale) int { return cmp.Compare(x.ts, y.ts) })
	return files, p.model(all, all[len(all)-1].ts-delay)
}

// add counts a sale in a group, which it returns.
func (a answer) add(start int64, key string, amount float64) group {
	row := outputRow{Start: start, Key: &key}
	row.N, row.Total = a[row.group()].N+1, a[row.group()].Total+amount
	a[row.group()] = row
	return row.group()
}

func salesByMinute(sales []sale, watermark int64) answer {
	want := answer{}
	for _, s := range sales {
		want.add(s.ts-s.ts%60, s.shop[:8], s.amount)
	}
	maps.DeleteFunc(want, func(g group, _ outputRow) bool { return g.start+60 > watermark })
	return want
}

func salesBySession(sales []sale, watermark int64) answer {
	want, current, last := answer{}, map[string]group{}, map[group]int64{}
	for _, s := range sales {
		session := current[s.shop]
		if s.ts > last[session]+30 {
			session.start = s.ts
		}
		session = want.add(session.start, s.shop[:8], s.amount)
		current[s.shop], last[session] = session, s.ts
	}
	maps.DeleteFunc(want, func(g group, _ outputRow) bool { return last[g]+30 >= watermark })
	return want
}

func pairsOfSales(sales []sale, _ int64) answer {
	want, byShop := answer{}, map[string][]sale{}
	for _, s := range sales {
		byShop[s.shop] = append(byShop[s.shop], s)
	}
	for _, l := range sales {
		for _, r := range byShop[l.shop] {
			if l.ts <= r.ts && r.ts <= l.ts+60 {
				want.add(l.id, fmt.Sprint(r.id), l.amount+r.amount)
			}
		}
	}
	return want
}

func TestKillsLoseAndRepeatNothing(t *testing.T) { killEachPipeline(t, "") }

// killEachPipeline keeps checkpoints and output at an address, or else on this machine.
func killEachPipeline(t *testing.T, address string) {
	const backlog = 8 // files, so that a run always has work left when it is killed
	for name, pipeline := range killedPipelines {
		t.Run(name, func(t *testing.T) {
			files, want := pipeline.sales(*killSeed, 2**killCount+2*backlog)
			p := newProject(t, salesTables+pipeline.query)
			if address != "" {
				p.home = address + "/" + name
			}
			k := newKiller(p, want, *killSeed)
			for range *killCount {
				for k.files < min(k.filesDone+backlog, len(files)) {
					k.deliver(files[k.files])
				}
				k.kill()
			}
			for _, file := range files[k.files:] {
				k.deliver(file)
			}
			k.checkFinished(want)
			t.Logf("%d rows; %d kills: %d mid-run, %d between the claim and the first report", len(want), k.kills, k.midRun, k.recovering)
			if k.midRun < k.kills/3 || k.rows == 0 || !k.sawStateFiles {
				t.Errorf("the test is too weak: the killed runs wrote %d rows, and state files: %t", k.rows, k.sawStateFiles)
			}
		})
	}
}
