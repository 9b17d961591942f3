let[@inline never] handle (i : int) = Sys.opaque_identity i
let () = while true do for i = 1 to 1000 do ignore (handle i) done done
