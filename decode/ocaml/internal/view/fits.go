package view

// Fits reports whether the first few blocks of r have the shapes that its type asks for.
func (d *Decoder) Fits(r Ref) bool {
	const most = 64
	queue := append(make([]Ref, 0, most), r)
	for i := 0; i < len(queue); i++ {
		r := queue[i]
		if r.Word.IsInt() {
			if !r.Type.AdmitsInt(r.Word.Int()) {
				return false
			}
			continue
		}
		b, err := d.pointee(r.Word)
		if err != nil {
			continue // a dead block may outlast what it points to
		}
		shape, ok := r.Type.ShapeOf(d.Reader, b)
		if !ok || shape == nil && i == 0 {
			return false
		}
		for field := 0; d.Ordinary(b.Tag()) && shape != nil && field < b.Wosize() && len(queue) < most; field++ {
			w, _ := d.Field(b, field) // the whole block is mapped
			queue = append(queue, Ref{Word: w, Type: shape.Type(field)})
		}
	}
	return true
}

// IsFunction reports whether r is a closure.
func (d *Decoder) IsFunction(r Ref) bool { return d.libs().IsFunction(r.Word) }
