tahr_room(ops USES tahr_runtime)
