package lang

import "github.com/camlscope/camlscope/decode/internal/query"

// A Condition is a test of any runtime's values, such as order.count > 2 && order.state = Paid _.
// Its Holds method takes a function that gives the value of each expression in it.
type Condition = query.Condition

// ParseCondition parses a condition, as breakpoints and find --where take them.
func ParseCondition(text string) (*Condition, error) { return query.ParseCondition(text) }
