type part = { label : string; count : int }

let parts = ref (List.init 3000 (fun count -> { label = string_of_int count; count }))

let counter =
  let seen = List.init 2000 (fun count -> { label = String.make 4 's'; count }) in
  fun () -> List.length (Sys.opaque_identity seen)
