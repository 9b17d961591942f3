package decode_test

import (
	"context"
	"fmt"
	"log"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/value"
)

// Open a core file, or a process by its id, and print a value.
func Example() {
	target, err := decode.Open(context.Background(), "../cmd/internal/command/demo/shop.zst", core.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer target.Close()

	cart, err := target.Value("Server.sessions.(0).cart", value.Options{})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(cart)
	// Output: [("tea", 2); ("mug", 1)]
}
