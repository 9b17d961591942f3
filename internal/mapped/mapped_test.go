package mapped

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

var sink byte

func TestTruncatedMapping(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "empty"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	data, err := unix.Mmap(int(f.Fd()), 0, 4096, unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	for name, read := range map[string]func(){
		"directly": func() { sink = data[0] },
		"in one worker, while another waits": func() {
			Parallel(2, func(i int) {
				if i == 0 {
					<-t.Context().Done()
					return
				}
				sink = data[0]
			})
		},
	} {
		err := Catch(func() error {
			read()
			return nil
		})
		if !errors.Is(err, ErrFault) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOtherPanicsGoOn(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("a nil pointer was taken for a mapped file")
		}
	}()
	var p *byte
	_ = Catch(func() error {
		sink = *p
		return nil
	})
}
