val memoize : (string -> 'a) -> string -> 'a
(** Remembers every result, for ever. *)
