//go:build !linux

package outfile

import (
	"errors"
	"os"
)

func createUnnamed(_, _ string) (*os.File, error) { return nil, errors.ErrUnsupported }

func giveName(*os.File, string) error { return errors.ErrUnsupported }
