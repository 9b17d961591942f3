let () = Edges.wait ()
