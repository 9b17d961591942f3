package cstruct_test

import (
	"encoding/binary"
	"fmt"
	"log"

	"github.com/camlscope/camlscope/decode/cstruct"
)

// must keeps the examples short.
func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// Build the layout of a uniform buffer at run time, and fill one.
func Example() {
	abi := cstruct.Std140
	uniforms := must(abi.Struct("Uniforms",
		cstruct.Member{Name: "exposure", Type: must(abi.Type("float"))},
		cstruct.Member{Name: "tint", Type: must(abi.Type("vec3"))},
		cstruct.Member{Name: "weights", Type: must(abi.Type("float[2]"))},
	))
	fmt.Println(uniforms.Size, must(uniforms.Offset("tint")), must(uniforms.Offset("weights[1]")))

	buffer := make([]byte, uniforms.Size)
	if err := uniforms.View(buffer, binary.LittleEndian).SetFloat("weights[1]", 1); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("% x\n", buffer[48:52])
	// Output:
	// 64 16 48
	// 00 00 80 3f
}

func ExampleType_Reorder() {
	source := []byte("struct sample { bool valid; double value; uint16_t channel; };")
	file := must(cstruct.Parse("sample.h", source, cstruct.Options{ABI: cstruct.AMD64}))
	sample := must(file.Lookup("sample"))
	best, _, err := sample.Reorder()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(sample.Size, "->", best.Size)
	fmt.Print(best.Declaration())
	// Output:
	// 24 -> 16
	// struct sample {
	//     double value;
	//     uint16_t channel;
	//     bool valid;
	// };
}

func ExampleType_Records() {
	source := []byte("struct word { uint32_t len; char text[]; };")
	word := must(must(cstruct.Parse("word.h", source, cstruct.Options{ABI: cstruct.AMD64})).Lookup("word"))
	data := []byte("\x00\x00\x00\x05hello\x00\x00\x00\x05world")
	for record, err := range word.Records(data, cstruct.Format{Order: binary.BigEndian}) {
		fmt.Println(must(record, err).Offset, record.Value, len(record.Misaligned))
	}
	// Output:
	// 0 {len = 5; text = "hello"} 0
	// 9 {len = 5; text = "world"} 1
}
