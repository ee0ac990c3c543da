package task

import "testing"

func TestEachPartitionHasOneReader(t *testing.T) {
	for partition := range int32(10) {
		readers := 0
		for number := range int32(3) {
			if (&Task{Number: number, Of: 3}).Reads(partition) {
				readers++
			}
		}
		if readers != 1 {
			t.Errorf("partition %d has %d readers", partition, readers)
		}
	}
}

func TestEqualSpreadsKeepEveryKeyWithItsTask(t *testing.T) {
	const tasks = 3
	for before := int32(1); before <= 12; before++ {
		for after := int32(1); after <= 12; after++ {
			moved := false
			for hash := range before * after {
				moved = moved || hash%before%tasks != hash%after%tasks
			}
			if same := Spread(before, tasks) == Spread(after, tasks); same == moved {
				t.Errorf("from %d to %d partitions: equal spreads is %t, and keys moved is %t", before, after, same, moved)
			}
		}
	}
}
