tahr_room(conformance USES tahr_ops tahr_reference)
