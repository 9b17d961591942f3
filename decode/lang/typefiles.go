package lang

// TypeFiles is the result of a [TypeSurveyor].
type TypeFiles struct {
	Units []UnitTypes `json:"units"`
	// Advice says how to make or name the files that are missing.
	Advice []string `json:"advice"`
	// Bundle is the path of the file that was written, if one was.
	Bundle string `json:"bundle,omitempty"`
}

// UnitTypes says where the types of one compilation unit come from.
type UnitTypes struct {
	Name string `json:"name"` // as written in source, such as "Mylib.Server"
	// Own is false for a unit of an installed library.
	Own bool `json:"own"`
	// Interface is the file that types what the unit exports, and Implementation the
	// one that types the rest. Each is "" if none was found.
	Interface      string `json:"interface,omitempty"`
	Implementation string `json:"implementation,omitempty"`
	// Refused says why a file that was found is of no use.
	Refused string `json:"refused,omitempty"`
}
