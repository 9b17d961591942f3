package rt

// CodeDigests returns, by unit, the digest with which each linked .cmx file ends.
// It is empty for bytecode.
func (r *Runtime) CodeDigests() map[string]string {
	m, byUnit := r.peek(), map[string]string{}
	for entry := range m.marshalled(m.symbol("caml_globals_map")).List() {
		byUnit[entry.Field(0).Text()] = entry.Field(2).Field(0).Text()
	}
	return byUnit
}
