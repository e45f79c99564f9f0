package table

import "fmt"

// Claim gives owner one of an item's units, of which there are stock, and reports
// whether any was left. An owner who asks again gets the same answer and no second
// unit, which is what makes a repeated message harmless.
func Claim(units Table[string], item string, stock int, owner string) (bool, error) {
	for unit := range stock {
		if holder, err := units.Insert(fmt.Sprint(unit, " ", item), owner); err != nil || holder == owner {
			return err == nil, err
		}
	}
	return false, nil
}
