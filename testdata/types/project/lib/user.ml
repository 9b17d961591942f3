type t = { name : string; admin : bool }
