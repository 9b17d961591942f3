let constant = [ "of"; "a"; "plugin" ]
let cache = (Bytes.create 5_000_000, constant)
