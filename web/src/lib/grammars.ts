// Loaded when there is first some code to show.
import { common, createLowlight } from "lowlight";

export const grammars = createLowlight(common);
