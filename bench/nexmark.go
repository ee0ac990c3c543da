package main

import (
	_ "embed"
	"fmt"
	"strconv"
)

// nexmarkDeclarations go before each of Nexmark's queries.
//
//go:embed workloads/nexmark/tables.sql
var nexmarkDeclarations string

// Nexmark's auction site is one series of events, in rounds of a new person, three new auctions and 46 bids.
// The constants are the defaults of its generator, at github.com/nexmark/nexmark.
const (
	roundAuctions, roundBids = 3, 46
	roundEvents              = 1 + roundAuctions + roundBids
	eventsPerMillisecond     = 10

	firstID       = 1000 // of people, and of auctions
	activePeople  = 1000 // only this many of the newest people sell and bid
	openAuctions  = 100  // only this many of the newest auctions get bids
	idLead        = 10   // an event may name a person or auction that is yet to come
	hotEvery      = 100  // the hot id changes after this many new ids
	channelCount  = 10_000
	sideInputKeys = 10_000

	// An auction lasts, on average, until openAuctions more have begun.
	meanAuctionMillis = openAuctions * roundEvents / roundAuctions / eventsPerMillisecond
)

// nexmark generates Nexmark's tables. Every value is derived from the event's number, which counts across all three tables.
type nexmark struct {
	dataset
	letters []byte // random strings are slices of this
}

func (d dataset) nexmarkStreams() []table {
	n := nexmark{d, make([]byte, 1<<20)}
	for i := range n.letters {
		n.letters[i] = 'a' + byte(d.pick(int64(i), 15, 26))
	}
	rounds := max(d.rows/roundEvents, 1)
	return []table{
		{"person", "parquet", rounds, streamFiles, byEvent(0, 1, n.person())},
		{"auction", "parquet", rounds * roundAuctions, streamFiles, byEvent(1, roundAuctions, n.auction())},
		{"bid", "parquet", rounds * roundBids, streamFiles, byEvent(1+roundAuctions, roundBids, n.bid())},
	}
}

func nexmarkSideInput() table {
	return table{"side_input", "json", sideInputKeys, 1, []field{
		number("key", "BIGINT", func(i int64) int64 { return i }),
		text("value", func(buf []byte, i int64) []byte { return strconv.AppendInt(buf, i, 10) }),
	}}
}

// byEvent converts fields that are functions of the event number into functions of the row number, for a table that holds
// count events of each round, starting at first.
func byEvent(first, count int64, fields []field) []field {
	event := func(row int64) int64 { return row/count*roundEvents + first + row%count }
	for i, f := range fields {
		fields[i].number = func(row int64) int64 { return f.number(event(row)) }
		fields[i].text = func(buf []byte, row int64) []byte { return f.text(buf, event(row)) }
	}
	return fields
}

func timeOfEvent(event int64) int64 { return afterStart(event / eventsPerMillisecond) }

func newestPerson(event int64) int64 { return event / roundEvents }

func newestAuction(event int64) int64 {
	return event/roundEvents*roundAuctions + min(event%roundEvents, roundAuctions) - 1
}

// someID returns the hot id, except for one event in oneIn. For that event it returns one of the latest ids, or one slightly
// beyond the newest. It uses the draws draw and draw+1.
func (n nexmark) someID(event, draw, oneIn, hot, newest, latest int64) int64 {
	if n.pick(event, draw, oneIn) > 0 {
		return firstID + hot
	}
	oldest := max(newest+1-latest, 0)
	return firstID + oldest + n.pick(event, draw+1, newest+1-oldest+idLead)
}

// somePerson picks the hot person three times in four. Sellers and bidders use different offsets, so their hot persons
// differ.
func (n nexmark) somePerson(draw, offset int64) func(int64) int64 {
	return func(event int64) int64 {
		newest := newestPerson(event)
		return n.someID(event, draw, 4, newest/hotEvery*hotEvery+offset, newest, activePeople)
	}
}

func (n nexmark) somePrice(event, draw int64) int64 {
	return price(float64(n.pick(event, draw, 6e9)) / 1e9)
}

// someLetters generates random strings of minLen to maxLen letters.
func (n nexmark) someLetters(draw int64, minLen, maxLen uint64) func([]byte, int64) []byte {
	return func(buf []byte, event int64) []byte {
		h := n.hash(event, draw)
		return append(buf, n.letters[h>>32%(uint64(len(n.letters))-maxLen):][:minLen+h%(maxLen-minLen+1)]...)
	}
}

// padding is the column that brings a kind of event to its average size, give or take a fifth.
func (n nexmark) padding(size uint64) field {
	return text("extra", n.someLetters(14, size*4/5, size*6/5))
}

func (n nexmark) person() []field {
	first := n.oneOf(0, "Peter", "Paul", "Luke", "John", "Saul", "Vicky", "Kate", "Julie", "Sarah", "Deiter", "Walter")
	last := n.oneOf(1, "Shultz", "Abrams", "Spencer", "White", "Bartels", "Walton", "Smith", "Jones", "Noris")
	cities := []string{"Phoenix", "Los Angeles", "San Francisco", "Boise", "Portland", "Bend", "Redmond", "Seattle", "Kent", "Cheyenne"}
	user, domain := n.someLetters(2, 3, 6), n.someLetters(3, 3, 4)
	return []field{
		number("id", "BIGINT", func(event int64) int64 { return firstID + newestPerson(event) }),
		text("name", func(buf []byte, event int64) []byte { return last(append(first(buf, event), ' '), event) }),
		text("emailAddress", func(buf []byte, event int64) []byte {
			return append(domain(append(user(buf, event), '@'), event), ".com"...)
		}),
		text("creditCard", func(buf []byte, event int64) []byte {
			digits := func(draw int64) int64 { return n.pick(event, draw, 1e4) }
			return fmt.Appendf(buf, "%04d %04d %04d %04d", digits(4), digits(5), digits(6), digits(7))
		}),
		text("city", n.oneOf(8, cities...)),
		text("state", n.oneOf(9, "AZ", "CA", "ID", "OR", "WA", "WY")),
		number("dateTime", "TIMESTAMP", timeOfEvent),
		n.padding(140),
	}
}

func (n nexmark) auction() []field {
	return []field{
		number("id", "BIGINT", func(event int64) int64 { return firstID + newestAuction(event) }),
		text("itemName", n.someLetters(0, 3, 19)),
		text("description", n.someLetters(1, 3, 99)),
		number("initialBid", "BIGINT", func(event int64) int64 { return n.somePrice(event, 2) }),
		number("reserve", "BIGINT", func(event int64) int64 { return n.somePrice(event, 2) + n.somePrice(event, 3) }),
		number("dateTime", "TIMESTAMP", timeOfEvent),
		number("expires", "TIMESTAMP", func(event int64) int64 { return timeOfEvent(event) + 1000*(1+n.pick(event, 4, 2*meanAuctionMillis)) }),
		number("seller", "BIGINT", n.somePerson(5, 0)),
		number("category", "BIGINT", func(event int64) int64 { return 10 + n.pick(event, 7, 5) }),
		n.padding(390),
	}
}

func (n nexmark) bid() []field {
	hotChannels := []string{"Google", "Facebook", "Baidu", "Apple"}
	channel := func(event int64) int64 { // the hot ones, which get half the bids, are numbered last
		if n.pick(event, 5, 2) > 0 {
			return channelCount + n.pick(event, 6, int64(len(hotChannels)))
		}
		return n.pick(event, 6, channelCount)
	}
	folders := []func([]byte, int64) []byte{n.someLetters(10, 3, 4), n.someLetters(11, 3, 4), n.someLetters(12, 3, 4)}
	return []field{
		number("auction", "BIGINT", func(event int64) int64 {
			newest := newestAuction(event)
			return n.someID(event, 0, 2, newest/hotEvery*hotEvery, newest, openAuctions+1)
		}),
		number("bidder", "BIGINT", n.somePerson(2, 1)),
		number("price", "BIGINT", func(event int64) int64 { return n.somePrice(event, 4) }),
		text("channel", func(buf []byte, event int64) []byte {
			c := channel(event)
			if c >= channelCount {
				return append(buf, hotChannels[c-channelCount]...)
			}
			return strconv.AppendInt(append(buf, "channel-"...), c, 10)
		}),
		text("url", func(buf []byte, event int64) []byte { // each channel has one URL
			c := channel(event)
			buf = append(buf, "https://www.nexmark.com/"...)
			for _, folder := range folders {
				buf = append(folder(buf, c), '/')
			}
			buf = append(buf, "item.htm?query=1"...)
			if c < channelCount && n.pick(c, 13, 10) > 0 {
				buf = strconv.AppendInt(append(buf, "&channel_id="...), n.pick(c, 9, 1<<31), 10)
			}
			return buf
		}),
		number("dateTime", "TIMESTAMP", timeOfEvent),
		n.padding(68),
	}
}
