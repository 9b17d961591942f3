val values : Obj.t array
