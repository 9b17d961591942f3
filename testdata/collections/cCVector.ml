(* Debian 12 has no Containers. This type has the name and the layout of its vector. *)
type ('a, 'mut) t = { mutable size : int; mutable vec : 'a array }

let of_prefix size vec = { size; vec }
