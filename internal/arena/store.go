package arena

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/internal/mapped"
	"github.com/camlscope/camlscope/internal/procfs"
)

// ErrNoRoom matches the error for an array that fits neither in memory nor on a disk.
var ErrNoRoom = errors.New("out of memory and of disk")

const (
	// smallArray is the size below which an array is left to Go's heap.
	smallArray = 256 << 10
	hugePage   = 2 << 20
)

// A Store holds large arrays outside Go's heap: in memory up to a budget, and in
// temporary files beyond it. Arrays that are not freed last as long as the Store
// is reachable, which they do not themselves ensure. It is safe for concurrent use.
type Store struct{ *arrays }

// arrays is apart from its Store, so that it can be freed once that is unreachable.
type arrays struct {
	dirs []string

	mu     sync.Mutex
	room   int64 // what is left of the budget
	mapped map[*byte]array
}

type array struct {
	data   []byte
	inFile bool
}

// NewStore returns a store that keeps this program within maxMemory bytes. If that
// is zero, the limit is what the machine and the program's cgroups have free.
// Files go to the first of dirs that is on a disk with room, or to those of [ScratchDirs].
func NewStore(maxMemory int64, dirs ...string) *Store {
	root := os.DirFS("/")
	room := int64(min(procfs.AvailableMemory(root), 1<<62))
	if maxMemory > 0 {
		room = min(room, maxMemory-int64(procfs.OwnMemory(root)))
	}
	// Go's runtime aborts if the arrays leave it nothing of ulimit -d.
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_DATA, &limit) == nil && limit.Cur < 1<<62 {
		room = min(room, (int64(limit.Cur)-int64(procfs.OwnData(root)))/2)
	}
	if dirs == nil {
		dirs = ScratchDirs()
	}
	// A third is left for Go's heap, and for the pages of the target and of the files.
	s := &Store{&arrays{dirs: dirs, room: room / 3 * 2, mapped: map[*byte]array{}}}
	runtime.AddCleanup(s, (*arrays).Free, s.arrays)
	return s
}

// ScratchDirs returns the folders for temporary files, in order of preference.
func ScratchDirs() []string { return []string{os.TempDir(), "/var/tmp"} }

// Make returns n zeroes of a type that holds no pointers. If there is no room for
// them it calls [mapped.Abort], so it must run under [mapped.Catch].
func Make[T any](s *Store, n int) []T {
	var zero T
	size := n * int(unsafe.Sizeof(zero))
	if size < smallArray {
		return make([]T, n)
	}
	data, err := s.allocate(size)
	if err != nil {
		mapped.Abort(err)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), n)
}

// Free gives back arrays that Make returned, or slices that start where they do.
// They must not be used again.
func Free[T any](s *Store, arrays ...[]T) {
	for _, a := range arrays {
		s.free((*byte)(unsafe.Pointer(unsafe.SliceData(a))))
	}
}

// Grow returns a with room for n more elements. If that takes a new array, it frees a.
func Grow[T any](s *Store, a []T, n int) []T {
	if len(a)+n <= cap(a) {
		return a
	}
	return regrow(s, a, n)
}

func regrow[T any](s *Store, a []T, n int) []T {
	const least = 4
	var zero T
	count := max(2*cap(a), len(a)+n, least)
	if data := s.extend((*byte)(unsafe.Pointer(unsafe.SliceData(a))), count*int(unsafe.Sizeof(zero))); data != nil {
		return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), count)[:len(a)]
	}
	larger := Make[T](s, count)
	copy(larger, a)
	Free(s, a)
	return larger[:len(a)]
}

// Discard gives back the memory of an array that stays usable, and leaves its contents undefined.
func Discard[T any](s *Store, a []T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found, ok := s.mapped[(*byte)(unsafe.Pointer(unsafe.SliceData(a)))]; ok {
		_ = unix.Madvise(found.data, unix.MADV_DONTNEED) // only a hint
	}
}

// rounded makes a large size a whole number of huge pages, so that the kernel aligns the array.
func rounded(size int) int {
	if size < hugePage {
		return size
	}
	return (size + hugePage - 1) &^ (hugePage - 1)
}

// extend lengthens an array in memory without copying it, or returns nil.
func (s *arrays) extend(start *byte, size int) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, ok := s.mapped[start]
	more := int64(rounded(size) - len(old.data))
	if !ok || old.inFile || more > s.room {
		return nil
	}
	data, err := remap(old.data, rounded(size))
	if err != nil {
		return nil
	}
	delete(s.mapped, start)
	s.mapped[&data[0]], s.room = array{data: data}, s.room-more
	return data
}

func (s *arrays) allocate(size int) ([]byte, error) {
	size = rounded(size)
	s.mu.Lock()
	defer s.mu.Unlock()
	if int64(size) <= s.room {
		// A limit such as ulimit -d may refuse this, and still allow a file.
		data, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err == nil {
			PreferHugePages(data)
			s.room -= int64(size)
			s.mapped[&data[0]] = array{data: data}
			return data, nil
		}
	}
	data, err := s.mapScratch(size)
	if err != nil {
		return nil, fmt.Errorf("%w: the analysis needs another %d MB, and %w; raise --max-memory, or set TMPDIR to a folder on a disk that has room",
			ErrNoRoom, size/1e6+1, err)
	}
	s.mapped[&data[0]] = array{data: data, inFile: true}
	return data, nil
}

// mapScratch maps a new file. Its blocks are reserved first, since a full disk would otherwise be a fault.
func (s *arrays) mapScratch(size int) ([]byte, error) {
	i := slices.IndexFunc(s.dirs, func(dir string) bool { return uint64(size) <= DiskRoom(dir)/10*9 })
	if i < 0 {
		return nil, fmt.Errorf("%s is not on a disk with that much room", s.dirs[0])
	}
	f, err := ScratchFile(s.dirs[i])
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if err := reserveBlocks(f, int64(size)); err != nil {
		return nil, fmt.Errorf("a file in %s cannot be that large: %w", s.dirs[i], err)
	}
	data, err := unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("a file in %s cannot be mapped: %w", s.dirs[i], err)
	}
	PreferHugePages(data)
	return data, nil
}

func (s *arrays) free(start *byte) {
	s.mu.Lock()
	a, ok := s.mapped[start]
	delete(s.mapped, start)
	if !a.inFile {
		s.room += int64(len(a.data))
	}
	s.mu.Unlock()
	if ok {
		_ = unix.Munmap(a.data) // which fails only for what is not mapped
	}
}

// Free gives back every array.
func (s *arrays) Free() {
	s.mu.Lock()
	starts := slices.Collect(maps.Keys(s.mapped))
	s.mu.Unlock()
	for _, start := range starts {
		s.free(start)
	}
}
