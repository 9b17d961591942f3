type t = { title : string; html : string }

let render url = { title = "Shop: " ^ url; html = String.make 2000 'h' }
