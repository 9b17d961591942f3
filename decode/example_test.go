package decode_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/value"
)

// Open a core file, or a process by its id, and print a value.
func Example() {
	target, err := decode.Open(context.Background(), "../testdata/shop/shop.zst", core.Options{})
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

// List the globals of one unit that hold a block of the heap.
func ExampleTarget_Roots() {
	ctx := context.Background()
	target, err := decode.Open(ctx, "../testdata/shop/shop.zst", core.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer target.Close()

	roots, _, err := target.Roots(ctx)
	if err != nil {
		log.Print(err)
	}
	for _, root := range roots {
		if strings.HasPrefix(root.Name, "Server.") {
			fmt.Println(root.Name)
		}
	}
	// Output:
	// Server.Stock
	// Server.banner
	// Server.stock
	// Server.cache
}
