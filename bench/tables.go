package main

import (
	"crypto/md5"
	"encoding/hex"
	"math"
	"strconv"
)

// A dataset is the benchmark's input. Each value is a function of the seed and its row's
// number, so files can be written in any order.
type dataset struct {
	rows int64
	seed uint64
	// times, unless it is zero, multiplies the files of each stream, and so its rows.
	times int64
}

// A table is a folder of files.
type table struct {
	name   string
	format string // parquet or json
	rows   int64
	files  int64
	fields []field
}

// A field generates a column's value for any row. It either returns a number, in microseconds for a TIMESTAMP, or appends
// text to a buffer.
type field struct {
	name, sqlType string
	number        func(row int64) int64
	text          func(buf []byte, row int64) []byte
}

func number(name, sqlType string, value func(int64) int64) field {
	return field{name: name, sqlType: sqlType, number: value}
}

func text(name string, value func([]byte, int64) []byte) field {
	return field{name: name, sqlType: "STRING", text: value}
}

const (
	streamFiles = 20
	adCount     = 1000
)

func (d dataset) tables() []table {
	streams := append(d.nexmarkStreams(), []table{
		{"ad_events", "parquet", d.rows, streamFiles, d.adEvents()},
		{"ad_events_json", "json", d.rows / 4, streamFiles, d.adEvents()},
		{"bids", "parquet", d.rows, streamFiles, d.bids()},
		{"auctions", "parquet", d.rows / 16, streamFiles, d.auctions()},
		{"ticks", "parquet", 20_000, 200, d.bids()},
	}...)
	for i := range streams {
		streams[i].rows *= max(d.times, 1)
		streams[i].files *= max(d.times, 1)
	}
	return append(streams, table{"campaigns", "json", adCount, 1, campaigns()}, nexmarkSideInput())
}

// hash is SplitMix64, with sixteen independent draws for each row.
func (d dataset) hash(row, draw int64) uint64 {
	x := (uint64(row*16+draw) + d.seed<<44 + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// pick draws uniformly from 0 to n-1.
func (d dataset) pick(row, draw, n int64) int64 { return int64(d.hash(row, draw) % uint64(n)) }

func (d dataset) uniform(draw, n int64) func(int64) int64 {
	return func(i int64) int64 { return d.pick(i, draw, n) }
}

func (d dataset) oneOf(draw int64, choices ...string) func([]byte, int64) []byte {
	return func(buf []byte, i int64) []byte { return append(buf, choices[d.pick(i, draw, int64(len(choices)))]...) }
}

// afterStart returns the timestamp some milliseconds into 2024.
func afterStart(millis int64) int64 { return (1_704_067_200_000 + millis) * 1000 }

// eventTime spaces the events at twenty a millisecond, up to two seconds out of order.
func (d dataset) eventTime(i int64) int64 { return afterStart(i/20 + d.pick(i, 6, 2000)) }

func digest(n int64) string { return md5Of(strconv.FormatInt(n, 10)) }

func md5Of(text string) string {
	sum := md5.Sum([]byte(text))
	return hex.EncodeToString(sum[:])
}

// adIDs returns a UUID for each ad.
func adIDs() []string {
	ids := make([]string, adCount)
	for i := range ids {
		h := digest(int64(i))
		ids[i] = h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:20] + "-" + h[20:]
	}
	return ids
}

func campaigns() []field {
	ids := adIDs()
	return []field{
		text("ad_id", func(buf []byte, i int64) []byte { return append(buf, ids[i]...) }),
		text("campaign_id", func(buf []byte, i int64) []byte { return strconv.AppendInt(append(buf, 'c'), i/10, 10) }),
	}
}

func (d dataset) adEvents() []field {
	return []field{
		number("user_id", "BIGINT", d.uniform(1, 10_000_000)),
		number("page_id", "BIGINT", d.uniform(2, 100_000)),
		text("ad_id", d.oneOf(3, adIDs()...)),
		text("ad_type", d.oneOf(4, "banner", "modal", "sponsored-search", "mail", "mobile")),
		text("event_type", d.oneOf(5, "view", "click", "purchase")),
		number("event_time", "TIMESTAMP", d.eventTime),
		text("ip_address", func(buf []byte, i int64) []byte {
			buf = append(buf, "10"...)
			for octet := range int64(3) {
				buf = strconv.AppendInt(append(buf, '.'), d.pick(i, 7+octet, 256), 10)
			}
			return buf
		}),
	}
}

// bid returns the bid that a row holds: one row in ten redelivers a recent one.
func (d dataset) bid(row int64) int64 {
	if row%10 == 9 {
		return max(0, row-9-10*d.pick(row, 7, 2000))
	}
	return row
}

// price maps a magnitude from 0 to 6 to a price from a hundred to a hundred million.
func price(magnitude float64) int64 { return int64(math.Round(math.Pow(10, 2+magnitude))) }

func (d dataset) bids() []field {
	ofBid := func(value func(int64) int64) func(int64) int64 {
		return func(row int64) int64 { return value(d.bid(row)) }
	}
	prices := make([]int64, 6000)
	for i := range prices {
		prices[i] = price(float64(i) / 1000)
	}
	channel := d.oneOf(5, "web", "ios", "android", "partner")
	return []field{
		number("id", "BIGINT", ofBid(func(i int64) int64 { return int64(d.hash(i, 0) >> 1) })),
		number("auction", "BIGINT", ofBid(func(i int64) int64 {
			if d.pick(i, 1, 2) == 0 {
				return i / 1600 * 100 // half of all bids go to the currently hot auction
			}
			return max(0, i/16-d.pick(i, 2, 5000))
		})),
		number("bidder", "BIGINT", ofBid(d.uniform(3, 100_000))),
		number("price", "BIGINT", ofBid(func(i int64) int64 { return prices[d.pick(i, 4, int64(len(prices)))] })),
		text("channel", func(buf []byte, row int64) []byte { return channel(buf, d.bid(row)) }),
		number("ts", "TIMESTAMP", ofBid(d.eventTime)),
	}
}

func (d dataset) auctions() []field {
	return []field{
		number("id", "BIGINT", func(i int64) int64 { return i }),
		number("seller", "BIGINT", d.uniform(1, 100_000)),
		number("category", "INT", func(i int64) int64 { return 10 + d.pick(i, 2, 5) }),
		text("item", func(buf []byte, i int64) []byte { return append(append(buf, "item "...), digest(i)[:12]...) }),
		number("ts", "TIMESTAMP", func(i int64) int64 { return afterStart(i * 16 / 20) }),
	}
}
