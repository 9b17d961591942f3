type t = { port : int; users : User.t list }

exception Down of User.t

let root = { User.name = "root"; admin = true }

module Inner = struct
  let x = Some root
end

let server = { port = 80; users = [ root ] }
