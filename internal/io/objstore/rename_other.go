//go:build !linux

package objstore

import "errors"

func renameIfFree(string, string) error { return errors.ErrUnsupported }
