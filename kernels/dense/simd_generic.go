//go:build !amd64 || purego

package dense

func (x *tagIndex) locate(p *probe, from, to int, matched, missed []int32) (found int) {
	return x.locateScalar(p, from, to, matched, missed)
}
