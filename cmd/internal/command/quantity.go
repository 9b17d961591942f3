package command

import (
	"fmt"
	"strconv"
)

// grouped writes n with commas, as in "1,048,576".
func grouped(n int64) string {
	if -1000 < n && n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), max(n%1000, -(n%1000)))
}

// counted writes n and a noun whose plural is regular, as in "2 threads".
func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(n) + " " + noun
}

// byteSize writes a size for a person, as in "512 B" or "1.5 MiB".
func byteSize(n int64) string {
	const units = "KMGTPE"
	if -1024 < n && n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, unit := float64(n)/1024, 0
	for max(size, -size) >= 1023.95 {
		size, unit = size/1024, unit+1
	}
	return fmt.Sprintf("%.1f %ciB", size, units[unit])
}
