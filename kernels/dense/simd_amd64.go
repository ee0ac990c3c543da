//go:build !purego

package dense

import "golang.org/x/sys/cpu"

//go:generate go -C ../../tools run ./avx2 -pkg dense -out ../kernels/dense/avx2_amd64.s -stubs ../kernels/dense/avx2_amd64.go

func (x *tagIndex) locate(p *probe, from, to int, matched, missed []int32) (found int) {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasBMI2 {
		return x.locateScalar(p, from, to, matched, missed)
	}
	return locateAVX2(x.slots, uint64(x.shift)+32, p.hashes, from, to, &p.stops[0], &p.ids[0], &matched[0], &missed[0])
}
