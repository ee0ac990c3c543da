package main

import (
	"math"
	"slices"
	"testing"
)

func TestNexmarkFollowsItsModel(t *testing.T) {
	tables := dataset{rows: 1_000_000, seed: 1}.nexmarkStreams()
	person, auction, bid := tables[0], tables[1], tables[2]
	if person.rows != 20_000 || auction.rows != 60_000 || bid.rows != 920_000 {
		t.Fatalf("got %d people, %d auctions and %d bids", person.rows, auction.rows, bid.rows)
	}
	column := func(of table, name string) func(int64) int64 {
		return of.fields[slices.IndexFunc(of.fields, func(f field) bool { return f.name == name })].number
	}
	personID, auctionID, seller := column(person, "id"), column(auction, "id"), column(auction, "seller")
	opens, expires := column(auction, "dateTime"), column(auction, "expires")
	bidder, bidOn, price, bidTime := column(bid, "bidder"), column(bid, "auction"), column(bid, "price"), column(bid, "dateTime")
	for _, c := range []struct {
		what  string
		of    table
		share float64
		holds func(row int64) bool
	}{
		{"people are numbered in order", person, 1, func(row int64) bool { return personID(row) == 1000+row }},
		{"auctions are numbered in order", auction, 1, func(row int64) bool { return auctionID(row) == 1000+row }},
		{"auctions have the hot seller", auction, 0.75, func(row int64) bool { return seller(row) == 1000+row/300*100 }},
		{"auctions last under a third of a second", auction, 1, func(row int64) bool {
			return expires(row) > opens(row) && expires(row)-opens(row) < 333_333
		}},
		{"auctions outlast the next hundred", auction, 0.5, func(row int64) bool { return expires(row) > opens(row+100) }},
		{"bids have the hot bidder", bid, 0.75, func(row int64) bool { return bidder(row) == 1001+row/4600*100 }},
		{"bids are for the hot auction", bid, 0.5, func(row int64) bool { return bidOn(row) == 1000+(row/46*3+2)/100*100 }},
		{"bids are for a recent auction", bid, 1, func(row int64) bool {
			age := 1000 + row/46*3 + 2 - bidOn(row)
			return age >= -10 && age <= 100
		}},
		{"bids are under 10,000", bid, 1.0 / 3, func(row int64) bool { return price(row) < 10_000 }},
		{"bids come at 9,200 a second", bid, 1, func(row int64) bool { return bidTime(row+9200)-bidTime(row) == 1_000_000 }},
	} {
		var rows int64
		for row := range c.of.rows {
			if c.holds(row) {
				rows++
			}
		}
		if got := float64(rows) / float64(c.of.rows); math.Abs(got-c.share) > 0.01 || c.share == 1 && got != 1 {
			t.Errorf("%.4f of %s, want %.2f", got, c.what, c.share)
		}
	}
}
