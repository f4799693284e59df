import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

interface LazyProps {
  /** A guess, in pixels, until it has once been drawn. */
  height: number;
  children: () => ComponentChildren;
}

/** Is drawn only near the part of its `.scroller` that shows, and otherwise keeps its room. */
export function Lazy({ height, children }: LazyProps): VNode {
  const element = useRef<HTMLDivElement>(null);
  const measured = useRef<number | undefined>(undefined);
  const [isNear, setNear] = useState(false);
  useEffect(() => {
    const target = element.current!;
    const observer = new IntersectionObserver(
      (entries) => {
        const { isIntersecting, boundingClientRect } = entries.at(-1)!;
        if (target.childNodes.length) measured.current = boundingClientRect.height;
        setNear(isIntersecting || target.contains(document.activeElement));
      },
      { root: target.closest(".scroller"), rootMargin: "800px 0px" },
    );
    observer.observe(target);
    return () => observer.disconnect();
  }, []);
  return (
    <div ref={element} style={isNear ? {} : { height: `${measured.current ?? height}px` }}>
      {isNear && children()}
    </div>
  );
}
