// Package cstruct computes the layout of C, Metal and GLSL structs without a
// compiler, and reads and writes memory through them.
//
// A [Type] comes from one of three places: [ABI.Struct] builds it from field
// types at run time, [Parse] reads it from declarations, and [FromDWARF] takes
// it from a compiled program. Then:
//
//   - its fields and [Type.Offset] say where everything lies;
//   - [Type.Reorder] finds the order of fields that makes it smallest;
//   - [Type.View] decodes and encodes bytes, at any alignment and in either byte order;
//   - [Type.Read] and [Type.Records] turn a process's memory or a file into values.
//
// A layout that cannot be computed correctly is an error, never a guess.
package cstruct
